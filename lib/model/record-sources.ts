import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import type { CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import { type SourcesRecord, sourcesRecordFile } from '../../toolchain/packing/sources-record';
import { isPackingSkipped, stageOf } from '../common/directories';
import { writeInAssembly } from '../common/staged-copy';
import type { BoundContainer } from './container';

/** Tells `smserve local` where the models are that were not packed. An earlier synthesis may have left a record. */
export function recordSources(cfnModel: CfnModel, { served, code }: BoundContainer): void {
  const { outdir } = stageOf(cfnModel);
  const file = sourcesRecordFile(outdir, cfnModel.node.path);
  const record: SourcesRecord = {
    archives: Object.fromEntries(served.assets?.map(({ targetModel = '', request }) => [targetModel, request]) ?? []),
    codeFolder: code.folder,
  };
  writeInAssembly(cfnModel, file, () => {
    mkdirSync(outdir, { recursive: true });
    if (isPackingSkipped(cfnModel)) writeFileSync(file, JSON.stringify(record));
    else rmSync(file, { force: true });
  });
}
