import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ServingError } from '../../core/base/errors';
import { decodeText, quote } from '../../core/base/text';
import type { ModelConfig } from '../../core/config/types';

/** Reads the class names of each output that has a `label_filename`. */
export function readLabels(config: ModelConfig, modelDirectory: string): Map<string, string[]> {
  const labelled = config.output.filter((output) => output.label_filename);
  return new Map(
    labelled.map(({ name, label_filename }) => {
      try {
        return [name, decodeText(readFileSync(join(modelDirectory, label_filename))).split(/\r\n?|\n/)];
      } catch (error) {
        throw new ServingError(
          'CONFIG_INVALID',
          `output ${quote(name)} has the label_filename ${quote(label_filename)}, which cannot be read; put it beside config.pbtxt`,
          { cause: error },
        );
      }
    }),
  );
}
