// Small models for tests. Unless told otherwise, each takes `x` and gives `y`, both FP32 rows of any length.
import { join } from 'node:path';
import { type Files, onnx } from './files';

export function declare(kind: 'input' | 'output', name: string, type = 'FP32', dims = '-1', more = ''): string {
  return `${kind} { name: "${name}" data_type: TYPE_${type} dims: [${dims}] ${more} }\n`;
}

export const X_TO_Y = `max_batch_size: 8\n${declare('input', 'x')}${declare('output', 'y')}`;
export const ONE_WORKER = 'instance_group { count: 1 }\n';

export function parameter(key: string, value: string): string {
  return `parameters { key: "${key}" value { string_value: ${JSON.stringify(value)} } }\n`;
}

export function onnxModel(name: string, file: string, config?: string): Files {
  return {
    [`${name}/1/model.onnx`]: onnx(file),
    ...(config === undefined ? {} : { [`${name}/config.pbtxt`]: config }),
  };
}

const PYTHON_HEAD = 'import json, os, sys, time\nimport numpy as np\nimport triton_python_backend_utils as pb_utils\n';

export function pythonSource(name: string, source: string, config = X_TO_Y): Files {
  return { [`${name}/config.pbtxt`]: `backend: "python"\n${config}`, [`${name}/1/model.py`]: PYTHON_HEAD + source };
}

/** `body` sees `request` and the array `x`, and returns an array for `y` or a response. */
export function pythonModel(name: string, body: string, config = X_TO_Y, initialize = 'pass'): Files {
  const indent = (code: string) => code.trim().replaceAll('\n', '\n        ');
  const source = `
class TritonPythonModel:
    def initialize(self, args):
        self.args = args
        ${indent(initialize)}

    def execute(self, requests):
        self.batch = requests
        answers = [self.answer(request, pb_utils.get_input_tensor_by_name(request, "x").as_numpy()) for request in requests]
        return [pb_utils.InferenceResponse([pb_utils.Tensor("y", a)]) if isinstance(a, np.ndarray) else a for a in answers]

    def answer(self, request, x):
        ${indent(body)}
`;
  return pythonSource(name, source, config);
}

/** Python that calls another model with `x`, and leaves its response in `reply`. */
export function callFromPython(target: string): string {
  return `reply = pb_utils.InferenceRequest(model_name=${target}, inputs=[pb_utils.Tensor("x", x)], requested_output_names=["y"]).exec()`;
}

/** A Python expression for the id of the front process, which is a forked worker's grandparent. */
export const FRONT_PID =
  '(int(open("/proc/%d/stat" % os.getppid()).read().split()[3]) if sys.platform == "linux" ' +
  'and b"smserve_main" in open("/proc/%d/cmdline" % os.getppid(), "rb").read() else os.getppid())';

/** Python that waits until the test creates the file. */
export function waitForFile(path: string): string {
  return `while not os.path.exists(${JSON.stringify(path)}): time.sleep(0.01)`;
}

/** Python that goes on only once the other party has reached its own `meet` in the same folder. */
export function meet(place: string, own: string, other: string): string {
  return `open(${JSON.stringify(join(place, own))}, "w").close()\n${waitForFile(join(place, other))}`;
}

export function stepModel(name: string, source: string, config = X_TO_Y, file = 'model.ts'): Files {
  return { [`${name}/config.pbtxt`]: config, [`${name}/1/${file}`]: source };
}

export type StepWiring = [
  model: string,
  inputs: Record<string, string>,
  outputs: Record<string, string>,
  version?: number,
];

export function ensemble(name: string, steps: StepWiring[], config = X_TO_Y): Files {
  const map = (kind: string, entries: Record<string, string>) =>
    Object.entries(entries)
      .map(([key, value]) => `${kind}_map { key: "${key}" value: "${value}" }`)
      .join(' ');
  const written = steps.map(
    ([model, inputs, outputs, version = -1]) =>
      `step { model_name: "${model}" model_version: ${version} ${map('input', inputs)} ${map('output', outputs)} }`,
  );
  return { [`${name}/config.pbtxt`]: `platform: "ensemble"\n${config}ensemble_scheduling {\n${written.join('\n')}\n}` };
}

/** An ensemble that passes `x` through the models in turn. */
export function chain(name: string, models: string[], config = X_TO_Y): Files {
  const link = (index: number) => (index === 0 ? 'x' : index === models.length ? 'y' : `t${index}`);
  return ensemble(
    name,
    models.map((model, index) => [model, { x: link(index) }, { y: link(index + 1) }]),
    config,
  );
}

/** Python calls an ensemble of ONNX and Python. It computes 2x + 1. */
export function pipeline(): Files {
  return {
    ...pythonModel('batcher', `${callFromPython('"embedder"')}\nreturn reply`),
    ...chain('embedder', ['double', 'increment']),
    ...onnxModel('double', 'double', X_TO_Y),
    ...pythonModel('increment', 'return x + 1'),
  };
}

/** A decoupled model. `body` sees `request`, `x`, `sender`, and `send(array)`; the final flag follows it. */
export function streamingModel(name: string, body: string, config = X_TO_Y): Files {
  const source = `
class TritonPythonModel:
    def execute(self, requests):
        for request in requests:
            x, sender = request.inputs()[0].as_numpy(), request.get_response_sender()
            send = lambda y: sender.send(pb_utils.InferenceResponse([pb_utils.Tensor("y", y)]))
            ${body.trim().replaceAll('\n', '\n            ')}
            sender.send(flags=pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
`;
  return pythonSource(name, source, `${config} model_transaction_policy { decoupled: true }`);
}

/** The header of a TensorRT plan from 8.6 on, as it is in real ones, with no engine behind it. */
export function planBuiltWith(version: string, declaredBytes = 64): Buffer {
  const plan = Buffer.alloc(64);
  plan.write('ftrt');
  plan.writeBigUInt64LE(BigInt(declaredBytes), 16);
  plan.set(version.split('.').map(Number), 24);
  return plan;
}
