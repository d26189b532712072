// The program of a Node worker: it loads models and runs their batches, as the front tells it to.
import { Socket } from 'node:net';
import { ServingError } from '../../core/errors';
import type { Backend, CallModel, LoadedModel } from '../backends/backend';
import { loadIdentity } from '../backends/identity';
import { loadImage } from '../backends/image';
import { loadJavascript } from '../backends/javascript';
import { loadOnnx } from '../backends/onnx';
import { loadTokenizer } from '../backends/tokenizer';
import type { ModelResult } from '../tensors/inference';
import { frameReader, writeFrame } from './frames';
import { CHANNEL_FD, type Command, type FromWorker, type Reply, type ToWorker } from './messages';

const BACKENDS: Readonly<Record<string, Backend>> = {
  onnxruntime: loadOnnx,
  identity: loadIdentity,
  javascript: loadJavascript,
  smserve_image: loadImage,
  smserve_tokenizer: loadTokenizer,
};

const channel = new Socket({ fd: CHANNEL_FD });
const copies = new Map<number, LoadedModel>();
const waitingCalls = new Map<number, (result: ModelResult) => void>();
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
    copies.set(command.copy, model);
    return { config: model.config, residentBytes: process.memoryUsage.rss() };
  }
  const model = copies.get(command.copy);
  if (command.kind === 'ready') return { value: model !== undefined };
  if (command.kind === 'execute') {
    if (!model) throw new Error('the model is not loaded in this worker');
    return { parts: await model.execute(command.parts, callModel) };
  }
  copies.delete(command.copy);
  await model?.unload();
  return { residentBytes: process.memoryUsage.rss() };
}

function receive(message: ToWorker): void {
  const { id } = message;
  if (message.kind === 'reply') {
    waitingCalls.get(id)?.(message.parts?.[0] ?? { tensors: [], error: message.error });
    waitingCalls.delete(id);
    return;
  }
  perform(message).then(
    (reply) => send({ ...reply, kind: 'reply', id }),
    (error: unknown) => {
      if (!(error instanceof ServingError)) console.error(error);
      send({
        kind: 'reply',
        id,
        error: ServingError.from(error, message.kind === 'load' ? 'LOAD_FAILED' : 'MODEL_FAILED').toData(),
      });
    },
  );
}

// Ctrl-C reaches the whole process group, and the front still needs its workers to finish the requests in flight.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
channel.on('data', frameReader(receive));
channel.on('error', () => process.exit(0));
channel.on('end', () => process.exit(0));
