// The entry point of a Node worker process. It loads models and runs their batches on the front process's commands.
import { Socket } from 'node:net';
import { ServingError } from '../../core/base/errors';
import type { BackendName, NodeBackendName } from '../../core/formats/registry';
import type { Backend, CallModel, LoadedModel } from '../backends/backend';
import { loadHandlerStep } from '../backends/handler-step';
import { loadIdentity } from '../backends/identity';
import { loadImage } from '../backends/image';
import { loadJavascript } from '../backends/javascript';
import { loadOnnx, loadOnnxRuntime } from '../backends/onnx';
import { loadPooling } from '../backends/pooling';
import { loadTokenizer } from '../backends/tokenizer';
import { loadTopK } from '../backends/top-k';
import type { ModelResult } from '../tensors/inference';
import { FrameReader, writeFrame } from './frames';
import { CHANNEL_FD, type Command, type FromWorker, type NumberedCommand, type Reply, type ToWorker } from './messages';
import { Scratch } from './scratch';
import { readInputs, writeOutputs } from './shared-access';

/** The registry decides the keys, so a format that runs in Node does not compile until it has an entry here. */
const BACKENDS: Readonly<Partial<Record<BackendName, Backend>>> = {
  onnxruntime: loadOnnx,
  identity: loadIdentity,
  javascript: loadJavascript,
  smserve_image: loadImage,
  smserve_tokenizer: loadTokenizer,
  smserve_pooling: loadPooling,
  smserve_top_k: loadTopK,
  smserve_handler: loadHandlerStep,
} satisfies Record<NodeBackendName, Backend>;

const frames = new FrameReader(receive);
const readBuffer = Buffer.allocUnsafe(2 ** 16);
const onread = {
  buffer: () => frames.remaining ?? readBuffer,
  callback: (size: number, buffer: Buffer) => {
    frames.read(buffer.subarray(0, size), true);
    return true;
  },
};
const channelOptions = { fd: CHANNEL_FD, onread };
const channel = new Socket(channelOptions);
const commands: NumberedCommand[] = [];
const models = new Map<number, LoadedModel>();
const waitingCalls = new Map<number, (result: ModelResult) => void>();
const scratch = new Scratch();
let lastCallId = 0;

function send(message: FromWorker): void {
  writeFrame(channel, message);
}

const callModel: CallModel = (model, version, request) =>
  new Promise((resolve) => {
    const id = ++lastCallId;
    waitingCalls.set(id, resolve);
    send({ kind: 'call', id, model, version, parts: [request] });
  });

async function perform(command: Command): Promise<Partial<Reply>> {
  if (command.kind === 'load') {
    const load = BACKENDS[command.spec.backend];
    if (!load) throw new Error(`a Node worker cannot run the ${command.spec.backend} backend`);
    const model = await load(command.spec);
    models.set(command.workerId, model);
    return { signature: model.signature, grouping: model.grouping, residentBytes: process.memoryUsage.rss() };
  }
  const model = models.get(command.workerId);
  if (command.kind === 'ready') return { value: model !== undefined };
  if (command.kind === 'execute') {
    if (!model) throw new Error('the model is not loaded in this worker');
    const started = performance.now();
    readInputs(command.parts, (size) => (model.mayKeepTensors ? Buffer.allocUnsafeSlow(size) : scratch.take(size)));
    const parts = await model.execute(command.parts, callModel);
    if (!model.mayKeepTensors) scratch.adopt(parts);
    if (command.room) writeOutputs(parts, command.room);
    return { parts, microseconds: Math.round((performance.now() - started) * 1000) };
  }
  models.delete(command.workerId);
  await model?.unload();
  return { residentBytes: process.memoryUsage.rss() };
}

function receive(message: ToWorker): void {
  if (message.kind === 'reply') {
    waitingCalls.get(message.id)?.(message.parts?.[0] ?? { tensors: [], error: message.error });
    waitingCalls.delete(message.id);
  } else if (commands.push(message) === 1) void drainCommands();
}

/**
 * Each reply is flushed before the next command starts, so that the front process can tell which one caused a crash.
 */
async function drainCommands(): Promise<void> {
  for (let command = commands[0]; command; command = commands[0]) {
    const { id, kind, startBy = Number.POSITIVE_INFINITY } = command;
    const reply =
      Date.now() > startBy ? { isLate: true } : await perform(command).catch((error: unknown) => failure(error, kind));
    writeFrame(channel, Object.assign({ kind: 'reply', id }, reply));
    if (channel.writableLength > 0) await new Promise((resolve) => channel.write('', resolve));
    scratch.reset();
    commands.shift();
  }
}

function failure(error: unknown, kind: Command['kind']): Partial<Reply> {
  if (!(error instanceof ServingError)) console.error(error);
  return { error: ServingError.from(error, kind === 'load' ? 'LOAD_FAILED' : 'MODEL_FAILED').toData() };
}

// Signals are ignored: one sent to the whole container arrives here too, while requests are still being drained.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
channel.on('error', () => process.exit(0));
channel.on('end', () => process.exit(0));
channel.resume();

for (const entry of process.argv.slice(2)) {
  try {
    loadOnnxRuntime(entry);
  } catch {
    // The error is ignored here, because the load that needs the package reports it.
  }
}
