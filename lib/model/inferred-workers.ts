import { formatOf } from '../../core/formats/registry';
import type { ModelDescription } from '../../core/model/description';
import { MEMORY_SHARE_FOR_WORKERS } from '../../core/settings/settings';
import type { Machine } from '../common/machine';

const WORKER_OVERHEAD_BYTES = 100 * 2 ** 20;

/**
 * One worker for each vCPU, or fewer where that many copies of the largest model's files would not fit in memory.
 * Only models that run users' code count, because a large ONNX model gets more threads and not more copies.
 */
export function inferWorkersPerVcpu(models: readonly ModelDescription[], { vcpus, memory }: Machine): number {
  if (!vcpus || !memory) return 1;
  const largest = models
    .filter((model) => formatOf(model).runsCode)
    .flatMap(({ versions }) => versions)
    .reduce((maximum, { sizeBytes }) => Math.max(maximum, sizeBytes), 0);
  const fitting = Math.floor((memory.toBytes() * MEMORY_SHARE_FOR_WORKERS) / (largest + WORKER_OVERHEAD_BYTES));
  return Number((Math.min(Math.max(fitting, 1), vcpus) / vcpus).toFixed(4));
}
