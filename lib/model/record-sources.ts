import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import { type SourcesRecord, sourcesRecordFile } from '../../toolchain/packing/sources-record';
import { isPackingSkipped, stageOf } from '../common/directories';
import { writeInAssembly } from '../common/staged-copy';
import type { BoundContainer } from './container';

/** Tells `smserve local` where a model's files are. It waits for validation, by when the logical id is final. */
export function recordSources(cfnModel: CfnModel, { served, code }: BoundContainer): void {
  const { stack, node } = cfnModel;
  const record: SourcesRecord = {
    archives: Object.fromEntries(served.assets?.map(({ targetModel = '', request }) => [targetModel, request]) ?? []),
    codeFolder: code.folder,
    isPacked: !isPackingSkipped(cfnModel),
  };
  const validate = () => {
    const file = sourcesRecordFile(
      join(stageOf(cfnModel).outdir, stack.templateFile),
      stack.resolve(cfnModel.logicalId),
    );
    writeInAssembly(cfnModel, file, () => writeFileSync(file, JSON.stringify(record)));
    return [];
  };
  node.addValidation({ validate });
}
