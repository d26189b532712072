// The packages and versions that a Hugging Face model needs. AWS's image has all of them, and ours only these.

import { posix } from 'node:path';
import type { PretrainedConfig } from '../../files/pretrained-config';
import type { LayoutCandidate } from '../../model/format';
import { DEFAULT_VERSIONS } from '../../python/frameworks';
import { isAtLeast } from '../../python/versions';
import type { Particulars } from '../model-fn/describe';
import type { Script } from '../model-fn/script';
import { ONLY_BEFORE_5, TAKES_AUDIO, TAKES_IMAGES } from './tasks';

/** What a model may need when its files cannot be seen. */
export const USUAL_PACKAGES = ['accelerate', 'pillow', 'protobuf', 'scipy', 'sentencepiece', 'timm', 'torchvision'];

/** The first version in any of AWS's images, the first that reads safetensors by default, and the last before 5. */
const [FIRST_ON_AWS, FIRST_WITH_SAFETENSORS, LAST_BEFORE_5] = ['4.6', '4.30', '4.57.*'];

/** A development version precedes the release of the same number, and was never on PyPI. */
function releaseOf(version: string): string {
  return /^[\d.]+$/.test(version) ? version : `${version.split('.', 2).join('.')}.*`;
}

export function needsOf(
  { files, top, manifest }: LayoutCandidate,
  config: PretrainedConfig | undefined,
  task = '',
  script?: Script,
): Pick<Particulars, 'packages' | 'pinReason' | 'pins'> {
  const names = files.filesUnder(top).map(({ path }) => posix.basename(path));
  const has = (pattern: RegExp) => names.some((name) => pattern.test(name));
  const isDiffusion = config?.library === 'diffusers' || task === 'text-to-image';
  const packages = [
    'pillow',
    ...(config ? [] : USUAL_PACKAGES),
    ...(isDiffusion ? ['accelerate', 'diffusers'] : []),
    ...(has(/^adapter_config\.json$/) ? ['peft'] : []),
    ...(has(/\.(model|spm)$/) ? ['protobuf', 'sentencepiece'] : []),
    ...(TAKES_IMAGES.test(task) && !isDiffusion ? ['scipy', 'timm', 'torchvision'] : []),
    ...(TAKES_AUDIO.test(task) ? ['scipy'] : []),
    ...(task.startsWith('table-') ? ['pandas'] : []),
    ...(/\b(device_map|low_cpu_mem_usage)\b/.test(script?.text ?? '') ? ['accelerate'] : []),
  ];
  if (config?.library === 'diffusers' && config.version && !manifest.hubModel) {
    // The date of this version then decides that of transformers.
    const isOlderThanWeights = has(/\.safetensors$/) && !isAtLeast(config.version, '0.20');
    if (!isOlderThanWeights)
      return { packages, pins: [`diffusers==${releaseOf(config.version)}`], pinReason: 'it saved the model' };
  }
  const written = config?.library === 'transformers' ? config.version : undefined;
  // The Hub keeps a model's first config while it converts the weights, so that version is only a minimum.
  const minimum = manifest.hubModel
    ? DEFAULT_VERSIONS.transformers
    : has(/\.safetensors$/)
      ? FIRST_WITH_SAFETENSORS
      : FIRST_ON_AWS;
  const chosen = written && isAtLeast(written, minimum) ? releaseOf(written) : DEFAULT_VERSIONS.transformers;
  const lacksPipeline = isAtLeast(chosen, '5') && ONLY_BEFORE_5.test(task) && !script?.defines('model_fn');
  if (lacksPipeline)
    return { packages, pins: [`transformers==${LAST_BEFORE_5}`], pinReason: `version 5 has no pipeline for ${task}` };
  const pinReason = written && chosen === releaseOf(written) ? 'it saved the model' : 'that is the default';
  return { packages, pins: [`transformers==${chosen}`], pinReason };
}
