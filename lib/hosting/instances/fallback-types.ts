// The instance types that SageMaker falls back to, through a variant's instance pools. They all run the same image on
// the same AMI, so they must be alike in what decides those two.
import { type Finding, finding } from '../../../core/base/findings';
import { firstDuplicate, plural, quote } from '../../../core/base/text';
import { formatOf } from '../../../core/formats/registry';
import type { ModelDescription } from '../../../core/model/description';
import { hasArmProcessor, instanceOf } from '../../common/machine';
import { wholeWithin } from '../../common/ranges';
import { requireProp } from '../../common/report';
import { amiFor, NEWEST_HOST_CUDA } from '../../model/runtime/host-image';
import type { InstanceType } from './instance-type';

const MAX_POOLS = 5;

/** Throws for a fallback type that could not run what is chosen for the first type. */
export function checkFallbackTypes(first: InstanceType, fallbacks: readonly InstanceType[]): void {
  const areTypes = Array.isArray(fallbacks) && fallbacks.every((type) => typeof type?.family === 'string');
  requireProp(areTypes, 'fallbackInstanceTypes', "[InstanceType.of('ml.g6.xlarge')]");
  wholeWithin('the number of fallbackInstanceTypes', fallbacks.length, 0, MAX_POOLS - 1);
  const repeated = firstDuplicate([first, ...fallbacks].map(({ name }) => name));
  if (repeated) throw new Error(`instanceType and fallbackInstanceTypes name ${repeated} twice; name each type once`);
  const traits: Record<string, (type: InstanceType) => boolean> = {
    'has a GPU': ({ hasGpu }) => hasGpu,
    'has an Arm processor': hasArmProcessor,
    "needs SageMaker's default AMI": (type) => type.hasGpu && !amiFor(type, NEWEST_HOST_CUDA),
  };
  for (const [trait, has] of Object.entries(traits)) {
    const other = fallbacks.find((type) => has(type) !== has(first));
    if (!other) continue;
    const [one, another] = has(first) ? [first, other] : [other, first];
    throw new Error(
      `${one} ${trait} and ${another} does not, but they would run the same image on the same AMI; remove ${other} from fallbackInstanceTypes`,
    );
  }
}

/** Finds what may go wrong only on the day that SageMaker falls back. */
export function* fallbackFindings(
  first: InstanceType,
  fallbacks: readonly InstanceType[],
  models: readonly ModelDescription[],
): Generator<Finding> {
  const compiled = models.find((model) => formatOf(model).gpu === 'required');
  for (const type of fallbacks) {
    if (compiled && instanceOf(type)?.computeCapability !== instanceOf(first)?.computeCapability)
      yield finding(
        'GPU_UNSUPPORTED',
        {},
        `model ${quote(compiled.name)} is compiled for one kind of GPU, and ${first} has the ${first.gpuName} where ${type} has the ${type.gpuName}`,
        'fall back only to types with the same GPU, or build the plan with hardware compatibility',
        'warning',
      );
    if (first.gpus && type.gpus && first.gpus !== type.gpus)
      yield finding(
        'FEATURE_REFUSED',
        {},
        `${first} has ${plural(first.gpus, 'GPU')} and ${type} has ${type.gpus}, which SageMaker may refuse, and the GPU alarm and autoScaling.gpuPercent go by the first`,
        'fall back to types with the same number of GPUs',
        'warning',
      );
  }
}
