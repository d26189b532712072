import { setTimeout as sleep } from 'node:timers/promises';
import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { parametersOf } from '../../core/config/types';
import type { Backend } from './backend';

/** Triton's `identity` backend: each OUTPUTn is a copy of INPUTn. */
export const loadIdentity: Backend = async ({ config }) => {
  const sourceOf = new Map(config.output.map(({ name }) => [name, name.replace(/^OUTPUT/, 'INPUT')]));
  for (const { name, data_type } of config.output) {
    if (!config.input.some((input) => input.name === sourceOf.get(name) && input.data_type === data_type)) {
      throw new ServingError(
        'CONFIG_INVALID',
        `the identity backend copies INPUTn to OUTPUTn, but output ${quote(name)} has no such input of ${data_type}`,
      );
    }
  }
  const delayMs = Number(parametersOf(config).execute_delay_ms ?? 0);
  return {
    async execute(requests) {
      if (delayMs > 0) await sleep(delayMs);
      return requests.map(({ tensors, outputs }) => ({
        tensors: outputs.flatMap((name) =>
          tensors.filter((input) => input.name === sourceOf.get(name)).map((input) => ({ ...input, name })),
        ),
      }));
    },
    unload: async () => {},
  };
};
