import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ModelConfig } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { decodeText, quote } from '../../core/text';
import { withCause } from '../base/errors';

/** Reads the class names of each output that has a `label_filename`. */
export function readLabels(config: ModelConfig, modelDirectory: string): Map<string, string[]> {
  const labelled = config.output.filter((output) => output.label_filename);
  return new Map(
    labelled.map(({ name, label_filename }) => {
      try {
        return [name, decodeText(readFileSync(join(modelDirectory, label_filename))).split(/\r\n?|\n/)];
      } catch (error) {
        throw withCause(
          new ServingError(
            'CONFIG_INVALID',
            `output ${quote(name)} has the label_filename ${quote(label_filename)}, which cannot be read; put it beside config.pbtxt`,
          ),
          error,
        );
      }
    }),
  );
}
