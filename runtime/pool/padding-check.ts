import { paddingMaskOf } from '../../core/config/pipeline';
import type { TensorConfig } from '../../core/config/types';
import { numbersOf } from '../backends/numbers';
import type { Logger } from '../base/logger';
import { tensor } from '../step';
import { datatypeOf } from '../tensors/datatypes';
import { handOver, Lease } from '../tensors/lease';
import { dataOf, type RawTensor, toBytes } from '../tensors/tensor';
import type { KeyedRequest, Outcome } from '../workers/messages';
import { hasTokens, PADDING_ALLOWED, padded, trimmed } from '../workers/padded-batch';
import type { Runner } from './runner';

const LENGTH = { text: 7, padded: 19 };

/** This is relative to an output's largest value, and allows for sums in another order. */
const TOLERANCE = { FP16: 1e-2, others: 1e-4 };

/** Lets the worker pad texts to share a batch, if its config names a mask and its model heeds that. */
export async function allowPadding(runner: Runner, limitMs: number, log: Logger): Promise<void> {
  const { worker, report } = runner;
  if (!paddingMaskOf(report.config)) return;
  if (await ignoresPadding(runner, limitMs))
    worker.paddingAllowed = worker.spec.device.kind === 'GPU' ? PADDING_ALLOWED.onGpu : PADDING_ALLOWED.onCpu;
  else log.info({ event: 'notice' }, 'padding may change its outputs, so only requests of one length share a batch');
}

/**
 * Runs a text with and without padding, and says whether the outputs agree. They do not in a model that ignores its
 * mask or pools over all positions, whose callers would then get answers that depend on each other's texts.
 */
async function ignoresPadding({ worker, report: { config } }: Runner, limitMs: number): Promise<boolean> {
  // An id of 1 is in every vocabulary and differs from the padding. Some models know no token type but 0.
  const inputOf = ({ name, data_type }: TensorConfig, length: number): RawTensor => {
    const [datatype, shape] = [datatypeOf(data_type), [1, length]];
    const values = new Array(length).fill(/type|segment/i.test(name) ? 0 : 1);
    return { name, datatype, shape, bytes: toBytes(tensor(datatype as 'INT32', shape, values).data) };
  };
  const outputs = config.output.map(({ name }) => name);
  const text = { key: 0, tensors: config.input.map((input) => inputOf(input, LENGTH.text)), outputs, parameters: {} };
  const masked = padded(text, LENGTH.padded);
  const tensors = config.input.map((input, index) =>
    input.name === paddingMaskOf(config) ? inputOf(input, LENGTH.padded) : (masked.tensors[index] as RawTensor),
  );
  const run = async (part: KeyedRequest): Promise<Outcome> => {
    const lease = new Lease();
    try {
      const [outcome] = await worker.execute([part], { limitMs, isPrefetch: false, lease });
      return { tensors: handOver(outcome?.tensors ?? [], undefined) };
    } finally {
      lease.release();
    }
  };
  const runPadded = async (part: KeyedRequest) => trimmed(await run(part), config, LENGTH.text, LENGTH.padded)?.tensors;
  const [alone, withMask, withoutMask] = [
    await run(text),
    await runPadded(masked),
    await runPadded({ ...masked, tensors }),
  ];
  // A label or a saturated score may agree by chance, so it counts only if unmasked padding does change it.
  const isTelling = (each: RawTensor, index: number) =>
    (hasTokens(config, each) && each.datatype.startsWith('FP')) || !isClose(each, withoutMask?.[index]);
  return (
    alone.tensors.length > 0 &&
    alone.tensors.every((each, index) => isClose(each, withMask?.[index]) && isTelling(each, index))
  );
}

function isClose(first: RawTensor, second: RawTensor | undefined): boolean {
  if (!second || first.shape.join() !== second.shape.join()) return false;
  const valuesOf = (each: RawTensor) => [...numbersOf({ ...each, data: dataOf(each) })];
  const [expected, actual] = [valuesOf(first), valuesOf(second)];
  const largest = expected.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const allowed = largest * (first.datatype === 'FP16' ? TOLERANCE.FP16 : TOLERANCE.others);
  return expected.every((value, index) => Math.abs(value - (actual[index] as number)) <= allowed);
}
