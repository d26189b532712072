// Synthesis leaves in the cloud assembly what each container is made from, so that `smserve local` can follow edits to
// it, or serve a stack that was not packed. These are paths of this machine, so they stay out of the template.

import { createHash } from 'node:crypto';
import type { StageRequest } from './stage';

export interface SourcesRecord {
  /** Each archive by its TargetModel, which is '' on an endpoint that has only one. */
  readonly archives: Readonly<Record<string, StageRequest>>;
  readonly codeFolder?: string;
  readonly isPacked: boolean;
}

/** The record of an `AWS::SageMaker::Model` lies beside the file of its template. */
export function sourcesRecordFile(templateFile: string, logicalId: string): string {
  const model = createHash('sha256').update(logicalId).digest('hex').slice(0, 16);
  return `${templateFile.replace(/\.template\.json$/, '')}.${model}.smserve-sources.json`;
}
