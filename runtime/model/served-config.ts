import { posix } from 'node:path';
import { configFrom } from '../../core/config/parse';
import type { ModelConfig } from '../../core/config/types';
import { isEnsemble } from '../../core/formats/registry';
import type { ModelDescription, ModelVersion } from '../../core/model/description';
import type { Device } from '../../core/serving/placement';
import { platformOf } from '../../core/triton/backends';

/** Returns the config with the defaults that Triton fills in before it shows one to a model or a client. */
export function servedConfig(
  { name, backend, config }: ModelDescription,
  version: ModelVersion,
  devices: readonly Device[],
): ModelConfig {
  const common = {
    ...config,
    platform: config.platform || platformOf({ backend }, version.file),
    version_policy: config.version_policy ?? { latest: { num_versions: 1 } },
  };
  if (isEnsemble({ backend })) return configFrom(common);

  const gpus = [...new Set(devices.filter(({ kind }) => kind === 'GPU').map(({ index }) => index))];
  const groups =
    config.instance_group.length > 0 ? config.instance_group : [{ name, kind: 'KIND_AUTO', count: 0, gpus: [] }];
  return configFrom({
    ...common,
    backend,
    default_model_filename:
      config.default_model_filename ||
      (version.file ? posix.relative(version.directory, version.file).split('/')[0] : ''),
    instance_group: groups.map((group, index) => {
      const isPlaced = group.kind === 'KIND_AUTO' || group.kind === 'KIND_GPU';
      const kind = isPlaced ? (gpus.length > 0 ? 'KIND_GPU' : 'KIND_CPU') : group.kind;
      const ownGpus = group.gpus.length > 0 ? group.gpus : gpus;
      return {
        ...group,
        name: group.name || `${name}_${index}`,
        kind,
        count: group.count || 1,
        gpus: kind === 'KIND_GPU' ? ownGpus : [],
      };
    }),
  });
}
