// Where synthesis packs nothing, it leaves in the cloud assembly what each container would have been made from.
// `smserve local` serves those sources. They are paths of this machine, so they stay out of the template.

import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { StageRequest } from './stage';

export interface SourcesRecord {
  /** Each archive by its TargetModel, which is '' on an endpoint that has only one. */
  readonly archives: Readonly<Record<string, StageRequest>>;
  readonly codeFolder?: string;
}

/** `modelPath` is the construct path of the `AWS::SageMaker::Model`. */
export function sourcesRecordFile(assembly: string, modelPath: string): string {
  return join(assembly, `smserve.${createHash('sha256').update(modelPath).digest('hex').slice(0, 16)}.sources.json`);
}
