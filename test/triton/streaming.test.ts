import { join } from 'node:path';
import { InvokeEndpointWithResponseStreamCommand } from '@aws-sdk/client-sagemaker-runtime';
import { App } from 'aws-cdk-lib';
import { beforeAll, describe, expect, test } from 'vitest';
import { SingleModelEndpoint } from '../../dist/lib';
import { type Emulator, emulate } from '../support/emulator';
import { folder, write } from '../support/files';
import {
  callFromPython,
  chain,
  declare,
  ensemble,
  FRONT_PID,
  ONE_WORKER,
  onnxModel,
  pythonModel,
  pythonSource,
  streamingModel,
  waitForFile,
  X_TO_Y,
} from '../support/models';
import { output, run, smserve } from '../support/processes';
import { forModel, row, type Server, serve, startFailure } from '../support/server';
import { asset, CPU, newStack } from '../support/stacks';

const COUNT = streamingModel('count', 'for n in range(int(x.item())): send(x * 0 + n + 1)');
const UNTIL_CANCELLED =
  'while not request.is_cancelled():\n    send(x)\n    time.sleep(0.01)\nprint("cancelled", int(x.item()))';
const STREAM_FROM = (model: string) => callFromPython(`"${model}"`).replace('.exec()', '.exec(decoupled=True)');

describe('on the server', () => {
  let server: Server;
  beforeAll(async () => {
    const overlapping = `
import asyncio
class TritonPythonModel:
    waiting = 0

    async def execute(self, requests):
        x = requests[0].inputs()[0].as_numpy()
        if x < 0: raise ValueError("negative")
        self.waiting += 1
        while self.waiting < 2: await asyncio.sleep(0.01)
        requests[0].get_response_sender().send(pb_utils.InferenceResponse([pb_utils.Tensor("y", x)]), flags=1)
`;
    const threaded = `
import threading
class TritonPythonModel:
    def execute(self, requests):
        threading.Timer(0.05, self.respond, requests).start()

    def respond(self, request):
        x = request.inputs()[0].as_numpy()
        ${callFromPython('"double"')}
        request.get_response_sender().send(reply, flags=1)
`;
    const decoupled = `${X_TO_Y} ${ONE_WORKER} model_transaction_policy { decoupled: true }`;
    const models = {
      ...COUNT,
      ...streamingModel('endless', UNTIL_CANCELLED),
      ...streamingModel('fails', 'if x > 0: send(x)\nraise ValueError("midway")'),
      ...streamingModel('dies', 'send(x)\nos._exit(1)'),
      ...pythonSource('overlapping', overlapping, decoupled),
      ...pythonSource('threaded', threaded, decoupled),
      ...onnxModel('double', 'double', X_TO_Y),
      ...pythonModel('sum', 'return x + request.inputs()[1].as_numpy()', X_TO_Y + declare('input', 'w')),
      ...pythonModel('picky', 'if x == 2: raise ValueError("not 2")\nreturn x'),
      ...ensemble('piped', [
        ['double', { x: 'x' }, { y: 'd' }],
        ['count', { x: 'd' }, { y: 'c' }],
        ['sum', { x: 'c', w: 'd' }, { y: 'y' }],
      ]),
      ...chain('twice', ['count', 'count']),
      ...chain('breaks', ['count', 'picky']),
      ...pythonModel(
        'gathers',
        `${STREAM_FROM('count')}\nassert len(list(reply)) == 3\nreturn np.concatenate([r.output_tensors()[0].as_numpy() for r in reply], axis=1)`,
      ),
      ...pythonModel(
        'quits',
        `${STREAM_FROM('endless')}\nnext(reply)\nreply.cancel()\nreturn x * (list(reply)[-1].error().code() == pb_utils.TritonError.CANCELLED)`,
      ),
      ...pythonModel('flagless', `${callFromPython('"count"')}\nreturn reply`),
      ...pythonModel(
        'sends',
        'request.get_response_sender().send(pb_utils.InferenceResponse([pb_utils.Tensor("y", x)], parameters={"n": 2**60, "f": 2.0}), flags=1)',
      ),
      ...pythonModel(
        'shaped',
        'return np.array([str(x.shape), request.parameters()])',
        declare('input', 'x', 'INT64', '-1, -1, 2') + declare('output', 'y', 'STRING'),
      ),
    };
    server = await serve(models, { SMSERVE_DEFAULT_MODEL: 'count' });
  });
  const post = (model: string, route: string, body: unknown) =>
    server.request('POST', `/v2/models/${model}/${route}`, body);
  const streamed = async (model: string, x: number) =>
    (await post(model, 'generate_stream', { x })).events.map((event) => event.y ?? event.error);

  test('generate shapes its inputs, and passes other keys as parameters', async () => {
    const reply = await post(
      'shaped',
      'generate',
      '{"id": "r", "x": [1, 2, 3, 4], "seed": 9007199254740993, "parameters": {"top_p": 0.5, "heat": 2.0}}',
    );
    expect(reply.json).toEqual({
      id: 'r',
      model_name: 'shaped',
      model_version: '1',
      y: ['(1, 2, 2)', '{"seed": 9007199254740993, "top_p": 0.5, "heat": 2.0}'],
    });
  });

  test.each([
    ['shaped', { x: [1, 2, 3] }, "400 INPUT_SHAPE: input 'x' is [-1, -1, 2], which 3 values cannot fill"],
    ['shaped', { x: [1, 2], stop: ['a'] }, "400 REQUEST_MALFORMED: parameter 'stop' of the request must be a string"],
    ['shaped', { x: [1, 2], triton_x: 1 }, 'which is reserved'],
    ['shaped', row(1), 'this is a generate route'],
    ['count', { x: 2 }, "400 MODEL_STREAMS: model 'count' gave 2 responses, and generate takes one"],
  ])('generate on %s fails on %j', async (model, body, message) => {
    expect((await post(model, 'generate', body)).failure).toContain(message);
  });

  test('a stream may have any number of events, and an ordinary model gives one', async () => {
    expect([await streamed('count', 3), await streamed('count', 0), await streamed('double', 2)]).toEqual([
      [1, 2, 3],
      [],
      [4],
    ]);
  });

  test('a decoupled model is refused where one response is expected', async () => {
    expect((await server.invoke(row(1))).failure).toMatch(/^400 MODEL_STREAMS: .*generate_stream/);
    expect((await server.invoke(row(1), forModel('flagless'))).failure).toContain('exec(decoupled=True)');
  });

  test('a failure has its status before the first event, and is the last event after it', async () => {
    expect((await post('fails', 'generate_stream', { x: 0 })).failure).toMatch(/^500 .*midway/);
    expect(await streamed('fails', 1)).toEqual([1, expect.stringContaining('ValueError: midway')]);
    expect(await streamed('dies', 1)).toEqual([1, expect.stringContaining('exited with code 1')]);
  });

  test('a model sees that its client has disconnected', async () => {
    const response = await fetch(`${server.url}/v2/models/endless/generate_stream`, {
      method: 'POST',
      body: '{"x": 7}',
    });
    await response.body.cancel();
    await expect.poll(() => server.stdout).toContain('cancelled 7');
  });

  test('async calls overlap in one worker, and a thread may respond and call after execute has returned', async () => {
    expect(await Promise.all([streamed('overlapping', 1), streamed('overlapping', 2)])).toEqual([[1], [2]]);
    expect((await post('overlapping', 'generate_stream', { x: -1 })).failure).toContain('ValueError: negative');
    expect(await Promise.all([streamed('threaded', 1), streamed('threaded', 2)])).toEqual([[2], [4]]);
  });

  test('the rest of an ensemble runs for each response of a decoupled step, in order', async () => {
    expect(await streamed('piped', 2)).toEqual([5, 6, 7, 8]);
    expect(await streamed('twice', 3)).toEqual([1, 1, 2, 1, 2, 3]);
    expect(await streamed('breaks', 3)).toEqual([1, expect.stringContaining('not 2')]);
  });

  test('Python can read a stream, and cancel it', async () => {
    expect((await server.invoke(row(3), forModel('gathers'))).outputs).toEqual({ y: [1, 2, 3] });
    expect((await server.invoke(row(9), forModel('quits'))).outputs).toEqual({ y: [9] });
    await server.waitFor(/cancelled 9/);
  });

  test('an ordinary model may use its sender, and give parameters', async () => {
    expect((await server.invoke(row(1), forModel('sends'))).text).toContain(
      '"parameters":{"n":1152921504606846976,"f":2.0},"outputs"',
    );
  });
});

test('the timeout of a stream applies to the gap between responses', async () => {
  const models = {
    ...streamingModel('slow', 'for n in range(30):\n    send(x)\n    time.sleep(0.1)\ntime.sleep(99)'),
    ...onnxModel('double', 'double', X_TO_Y),
    ...chain('e', ['slow', 'double']),
  };
  const server = await serve(models, {
    SMSERVE_TIMEOUT_SECONDS: '2',
    SAGEMAKER_TRITON_INFERENCE_TYPE: 'generate_stream',
  });
  const { events } = await server.invoke({ x: 1 });
  expect(events.map(({ y }) => y)).toEqual([...new Array(30).fill(2), undefined]);
  expect(events.at(-1).error).toMatch(/ran out of time|stopped after running/);
});

test("a sequence's next request runs while the stream of an earlier one is open", async () => {
  const source = `
class TritonPythonModel:
    def execute(self, requests):
        sender, x = requests[0].get_response_sender(), requests[0].inputs()[0].as_numpy()
        if requests[0].flags() == 1: self.first = sender
        else: sender.send(flags=1)
        self.first.send(pb_utils.InferenceResponse([pb_utils.Tensor("y", x)]), flags=int(requests[0].flags() == 2))
`;
  const config = `${X_TO_Y} model_transaction_policy { decoupled: true } sequence_batching { max_sequence_idle_microseconds: 100000000 }`;
  const server = await serve(pythonSource('m', source, config), { SAGEMAKER_TRITON_INFERENCE_TYPE: 'generate_stream' });
  const first = await fetch(`${server.url}/invocations`, {
    method: 'POST',
    body: '{"x": 1.0, "sequence_id": 1, "sequence_start": true}',
  });
  await server.invoke({ x: 2, sequence_id: 1 });
  await server.invoke({ x: 3, sequence_id: 1, sequence_end: true });
  expect((await first.text()).match(/"y":\d/g)).toEqual(['"y":1', '"y":2', '"y":3']);
});

test('parallel decoupled steps are refused by name', async () => {
  const both = ensemble(
    'e',
    [
      ['count', { x: 'x' }, { y: 'y' }],
      ['count', { x: 'x' }, { y: 'z' }],
    ],
    X_TO_Y + declare('output', 'z'),
  );
  expect(await startFailure({ ...COUNT, ...both })).toContain("decoupled steps 'count' and 'count' side by side");
});

describe('through smserve local', () => {
  const gate = folder();
  let local: Emulator;
  beforeAll(async () => {
    const stack = newStack();
    const models = {
      ...COUNT,
      ...streamingModel('gated', `send(x)\n${waitForFile(join(gate, 'open'))}\nsend(x + 1)`),
      ...streamingModel('endless', UNTIL_CANCELLED),
      ...streamingModel(
        'fails',
        'send(x)\nsender.send(pb_utils.InferenceResponse(error=pb_utils.TritonError("no more")))',
      ),
      ...streamingModel('breaks', `send(x)\ntime.sleep(0.2)\nos.kill(${FRONT_PID}, 9)`),
    };
    new SingleModelEndpoint(stack, 'Words', {
      model: asset(models),
      defaultModel: 'count',
      instanceType: CPU,
      environment: { SAGEMAKER_TRITON_INFERENCE_TYPE: 'generate_stream' },
    });
    local = await emulate(App.of(stack).synth().directory);
  });
  const open = (model: string, Body = '{"x": 1}', abortSignal?: AbortSignal) =>
    local.client.send(
      new InvokeEndpointWithResponseStreamCommand({ EndpointName: 'Words', Body, CustomAttributes: `model=${model}` }),
      { abortSignal },
    );

  test('the AWS SDK gets each part as it is made', async () => {
    const { Body, ContentType } = await open('gated');
    const parts = [];
    for await (const { PayloadPart } of Body) {
      parts.push(Buffer.from(PayloadPart.Bytes).toString());
      write(gate, { open: '' });
    }
    expect(ContentType).toBe('text/event-stream; charset=utf-8');
    expect(parts).toEqual([1, 2].map((y) => `data: {"model_name":"gated","model_version":"1","y":${y}}\n\n`));
  });

  test('so do boto3 and smserve invoke', async () => {
    const script = `import boto3
reply = boto3.client("sagemaker-runtime").invoke_endpoint_with_response_stream(EndpointName="Words", Body=b'{"x": 3}')
print(b"".join(event["PayloadPart"]["Bytes"] for event in reply["Body"]).decode())`;
    const fromPython = await output(['python3', '-c', script], {
      env: { AWS_ENDPOINT_URL: local.url, AWS_DEFAULT_REGION: 'us-east-1' },
    });
    const fromCommand = await output(
      smserve('invoke', 'Words', '--json', '{"x": 3}', '--stream', '--endpoint-url', local.url),
    );
    for (const printed of [fromPython, fromCommand])
      expect(printed.match(/"y":\d/g)).toEqual(['"y":1', '"y":2', '"y":3']);
  });

  test.each([[['--stream']], [[]]])('smserve invoke %j fails if the last event is an error', async (flags) => {
    const args = ['Words', '--json', '{"x": 3}', '--model', 'fails', '--endpoint-url', local.url, ...flags];
    expect(await run(smserve('invoke', ...args))).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('"y":3'),
      stderr: expect.stringMatching(/the response ended with an error: .*no more/),
    });
  });

  test('a client that disconnects cancels the request', async () => {
    const leaving = new AbortController();
    await open('endless', '{"x": 5}', leaving.signal);
    leaving.abort();
    await expect.poll(() => local.program.stdout).toContain('cancelled 5');
  });

  test('a bad request is a ModelError, and a container that dies midway a ModelStreamError', async () => {
    await expect(open('count', '{}')).rejects.toMatchObject({ name: 'ModelError', OriginalStatusCode: 400 });
    const drain = async () => {
      for await (const _part of (await open('breaks')).Body);
    };
    await expect(drain()).rejects.toMatchObject({ name: 'ModelStreamError', ErrorCode: 'StreamBroken' });
  });
});
