import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { folder, write } from '../support/files';
import {
  chain,
  declare,
  ONE_WORKER,
  onnxModel,
  pythonModel,
  pythonSource,
  waitForFile,
  X_TO_Y,
} from '../support/models';
import { forModel, row, type Server, serve, startFailure } from '../support/server';

describe('the queue policy', () => {
  /**
   * Serves a model that blocks on its first request until released, and returns each request's position in the run
   * order.
   */
  async function stuck(batching: string) {
    const gate = folder();
    const body = `print("running")\n${waitForFile(join(gate, 'open'))}\nself.count += 1\nreturn x * 0 + self.count`;
    const config = `${X_TO_Y.replace('8', '1')} ${ONE_WORKER} dynamic_batching { ${batching} }`;
    const server = await serve(pythonModel('m', body, config, 'self.count = 0'));
    const first = server.invoke(row(0));
    await server.waitFor(/running/);
    return {
      send: (parameters = {}) => server.invoke({ ...row(0), parameters }),
      release: () => write(gate, { open: '' }) && first,
    };
  }

  test('a full queue refuses with 503, and higher priorities go first', async () => {
    const { send, release } = await stuck(
      'priority_levels: 2 default_priority_level: 2 default_queue_policy { max_queue_size: 1 }',
    );
    const queued = [];
    for (const parameters of [{}, { priority: 1 }]) {
      // One of the pair is refused at once, which shows that the other has queued.
      const pair = [send(parameters), send(parameters)];
      expect((await Promise.race(pair)).failure).toMatch(/^503 QUEUE_REFUSED: .*max_queue_size of 1/);
      queued.push(Promise.all(pair).then((replies) => replies.find(({ status }) => status === 200).outputs.y[0]));
    }
    await release();
    expect(await Promise.all(queued)).toEqual([3, 2]);
  });

  test("a queue timeout rejects, and a request's own counts only if it is allowed and shorter", async () => {
    const policies =
      'default_queue_policy { default_timeout_microseconds: 1000 allow_timeout_override: true } priority_queue_policy { key: 2 value { allow_timeout_override: true } } priority_queue_policy { key: 3 value {} }';
    const { send, release } = await stuck(`priority_levels: 3 default_priority_level: 1 ${policies}`);
    const patient = send({ priority: 3, timeout: 1 });
    expect((await send({ timeout: 50_000_000 })).failure).toContain('queue timeout of 1 ms expired');
    expect((await send({ priority: 2, timeout: 2000 })).failure).toContain('queue timeout of 2 ms expired');
    await release();
    expect((await patient).status).toBe(200);
  });

  test('DELAY moves a request behind the others', async () => {
    const policy =
      'default_queue_policy { timeout_action: DELAY allow_timeout_override: true max_queue_size: 2 } priority_queue_policy { key: 2 value { default_timeout_microseconds: 200000 } }';
    const { send, release } = await stuck(`priority_levels: 2 default_priority_level: 1 ${policy}`);
    const delayed = send({ timeout: 1 });
    expect((await send({ priority: 2 })).status).toBe(503);
    const pair = [send(), send()];
    await Promise.race(pair);
    await release();
    expect((await delayed).outputs.y).toEqual([3]);
    await Promise.all(pair);
  });
});

describe('sequences', () => {
  const ONE = declare('input', 'x', 'FP32', '1');
  const control = (name: string, kind: string, values: string) =>
    `control_input { name: "${name}" control { kind: CONTROL_SEQUENCE_${kind} ${values} } }`;
  const CONTROLS =
    control('start', 'START', 'fp32_false_true: [0, 1]') +
    control('ready', 'READY', 'int32_false_true: [5, 7]') +
    control('end', 'END', 'bool_false_true: [false, true]') +
    control('id', 'CORRID', 'data_type: TYPE_UINT64');
  const PATIENT = 'max_sequence_idle_microseconds: 100000000';
  const state = (initial = '') =>
    `state { input_name: "before" output_name: "after" data_type: TYPE_FP32 dims: [1] ${initial} }`;
  /** This model returns what it saw of the whole batch. */
  const REPORT = `seen = [{t.name(): t.as_numpy().item() for t in r.inputs()} for r in self.batch]
return np.array([[json.dumps({"batch": seen, "id": str(request.correlation_id()), "flags": request.flags(), "pid": os.getpid()})]])`;
  const reporting = (name: string, batching: string, workers = 1) =>
    pythonModel(
      name,
      REPORT,
      `max_batch_size: 2 ${ONE} ${declare('output', 'y', 'STRING', '1')} instance_group { count: ${workers} } sequence_batching { ${batching} }`,
    );

  let server: Server;
  beforeAll(async () => {
    const models = {
      ...reporting('direct', `${PATIENT} ${CONTROLS}`),
      ...reporting('oldest', `${PATIENT} oldest { max_candidate_sequences: 4 max_queue_delay_microseconds: 50000000 }`),
      ...reporting('spread', PATIENT, 2),
      ...reporting('forgetful', 'max_sequence_idle_microseconds: 1000'),
      ...onnxModel(
        'total',
        'total',
        `max_batch_size: 8 sequence_batching { ${PATIENT} oldest { max_candidate_sequences: 8 } ${state()} }`,
      ),
      ...onnxModel(
        'primed',
        'total',
        `max_batch_size: 8 sequence_batching { ${PATIENT} ${state('initial_state { name: "i" data_type: TYPE_FP32 dims: [1] data_file: "hundred" }')} }`,
      ),
      'primed/initial_state/hundred': Buffer.from(new Float32Array([100]).buffer),
      ...chain('piped', ['total']),
      ...pythonModel(
        'caller',
        'return pb_utils.InferenceRequest(model_name="total", inputs=request.inputs(), requested_output_names=[], correlation_id=request.correlation_id(), flags=request.flags()).exec()',
      ),
    };
    server = await serve(models, { SMSERVE_DEFAULT_MODEL: 'total' });
  });

  const send = (model: string, id: unknown, flags = '', value = 1) =>
    server.invoke(
      {
        ...row(value),
        parameters: { sequence_id: id, sequence_start: flags.includes('start'), sequence_end: flags.includes('end') },
      },
      forModel(model),
    );
  const report = async (...request: Parameters<typeof send>) => JSON.parse((await send(...request)).outputs.y[0]);

  test('direct: a sequence keeps its row, empty rows are marked, and a third waits for a free one', async () => {
    expect(await report('direct', 1, 'start', 3)).toMatchObject({
      flags: 1,
      id: '1',
      batch: [{ x: 3, start: 1, ready: 7, end: false, id: 1 }],
    });
    expect((await report('direct', 2, 'start', 4)).batch).toEqual([
      { x: 0, start: 0, ready: 5, end: false, id: 0 },
      { x: 4, start: 1, ready: 7, end: false, id: 2 },
    ]);
    const third = report('direct', 3, 'start end');
    expect((await report('direct', 2)).batch.map(({ id }) => id)).toEqual([0, 2]);
    expect(await report('direct', 2, 'end')).toMatchObject({
      flags: 2,
      batch: [{ ready: 5 }, { start: 0, end: true }],
    });
    expect((await third).batch.map(({ id }) => id)).toEqual([0, 3]);
  });

  test('a 64-bit id is exact, and a text id is refused where the control is a number', async () => {
    const body = JSON.stringify({
      ...row(1),
      parameters: { sequence_id: 0, sequence_start: true, sequence_end: true },
    }).replace('"sequence_id":0', '"sequence_id":18446744073709551615');
    expect((await server.invoke(body, forModel('direct'))).outputs.y[0]).toMatch(
      /"id": 18446744073709551615.*"id": "18446744073709551615"/,
    );
    expect((await send('direct', 'abc', 'start')).failure).toMatch(
      /^400 SEQUENCE_INVALID: .*must be a number that fits UINT64, got 'abc'/,
    );
  });

  test('oldest: a batch takes one request from each sequence', async () => {
    const reports = await Promise.all([report('oldest', 'a', 'start', 1), report('oldest', 'b', 'start', 2)]);
    expect(reports.map(({ batch }) => batch.map(({ x }) => x).sort())).toEqual([
      [1, 2],
      [1, 2],
    ]);
  });

  test('a sequence stays on its worker, and ends when that dies', async () => {
    const pids = [(await report('spread', 1, 'start')).pid, (await report('spread', 2, 'start')).pid];
    expect(new Set(pids).size).toBe(2);
    expect([(await report('spread', 1)).pid, (await report('spread', 2)).pid]).toEqual(pids);
    process.kill(pids[0], 'SIGKILL');
    await server.waitFor(/"model":"spread".*replaced a worker/);
    expect((await send('spread', 1)).failure).toContain(
      'sequence 1 is not running, so its next request must set sequence_start',
    );
    expect([(await report('spread', 2)).pid, (await send('spread', 1, 'start')).status]).toEqual([pids[1], 200]);
  });

  test('an idle sequence gives up its row', async () => {
    for (const id of [1, 2, 3, 4]) expect((await send('forgetful', id, 'start')).status).toBe(200);
    expect((await send('forgetful', 1)).failure).toContain('ends after 1 ms without a request');
  });

  test('implicit state is kept apart for each sequence, hidden from callers, and reset by a start', async () => {
    const totals = async (id: number) => {
      const seen = [];
      for (const flags of ['start', '', '', 'start', 'end']) seen.push((await send('total', id, flags, id)).outputs);
      return seen;
    };
    const ids = Array.from({ length: 20 }, (_, index) => index + 1);
    expect(await Promise.all(ids.map(totals))).toEqual(
      ids.map((id) => [1, 2, 3, 1, 2].map((times) => ({ y: [times * id] }))),
    );
    expect([(await send('primed', 1, 'start')).outputs.y, (await send('primed', 1)).outputs.y]).toEqual([[101], [102]]);
  });

  test.each(['piped', 'caller'])('a sequence reaches its model through %s', async (model) => {
    expect([(await send(model, model, 'start', 2)).outputs.y, (await send(model, model, 'end', 3)).outputs.y]).toEqual([
      [2],
      [5],
    ]);
  });

  test('a control without its values fails the load', async () => {
    expect(await startFailure(reporting('m', control('s', 'START', '')))).toContain(
      "control_input 's' needs one list of two values",
    );
  });
});

test('an iterative sequence runs one request as often as the model asks', async () => {
  const source = `
class TritonPythonModel:
    left = {}

    def execute(self, requests):
        for request in requests:
            if request.flags() & pb_utils.TRITONSERVER_REQUEST_FLAG_SEQUENCE_START:
                self.left[request.correlation_id()] = request.inputs()[0].as_numpy()
            y = self.left[request.correlation_id()] = self.left[request.correlation_id()] - 1
            if y > 0:
                request.set_release_flags(pb_utils.TRITONSERVER_REQUEST_RELEASE_RESCHEDULE)
            request.get_response_sender().send(pb_utils.InferenceResponse([pb_utils.Tensor("y", y)]), flags=int(y.item() == 0))
`;
  const server = await serve(
    pythonSource(
      'm',
      source,
      `${X_TO_Y} model_transaction_policy { decoupled: true } sequence_batching { iterative_sequence: true }`,
    ),
  );
  const replies = await Promise.all(
    [3, 2, 4].map((x) => server.request('POST', '/v2/models/m/generate_stream', { x })),
  );
  expect(replies.map(({ events }) => events.map(({ y }) => y))).toEqual([
    [2, 1, 0],
    [1, 0],
    [3, 2, 1, 0],
  ]);
});
