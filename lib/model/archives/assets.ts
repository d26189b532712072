import { relative, resolve } from 'node:path';
import { FileAssetPackaging, Stack } from 'aws-cdk-lib';
import { Bucket, type IBucket } from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { sortFindings } from '../../../core/checks/check-archive';
import { ModelFiles } from '../../../core/files/model-files';
import { downloadVariableOf } from '../../../core/formats/registry';
import { UNREAD } from '../../../core/model/description';
import type { KnownArchive } from '../../../toolchain/image/plan';
import type { StagedModel, StageRequest } from '../../../toolchain/packing/stage';
import { type StageOutcome, stageModelsSync } from '../../../toolchain/packing/stage-sync';
import type { Deployment } from '../../../toolchain/preflight/preflight';
import { inWorkingDirectory } from '../../../toolchain/preflight/report';
import { isPackingSkipped, stageOf } from '../../common/directories';
import { report } from '../../common/report';

import type { ArchiveAsset, Binding } from './served-archives';

export const ARCHIVE_SUFFIX = '.tar.gz';

/** Reads, checks and packs archives into the cloud assembly. */
export function stageModels(scope: Construct, requests: readonly StageRequest[]): ArchiveAsset[] {
  const all = requests.map((request) => (isPackingSkipped(scope) ? { ...request, isPackingSkipped: true } : request));
  const other = all.find(({ pipeline, isForAwsContainer, isOpaque }) => pipeline && (isForAwsContainer || isOpaque));
  if (other)
    throw new Error("only this package's container runs a pipeline of ModelSource.fromPipeline; use Runtime.bundled()");
  return runAndReport(scope, all).map(({ staged }, index) => ({
    ...(staged ?? unpackedModel(scope)),
    request: all[index] as StageRequest,
  }));
}

/**
 * Stands in for an archive with errors, so that the app runs on to its other endpoints. Its file does not exist, so it
 * cannot be deployed even with validation off.
 */
function unpackedModel(scope: Construct): StagedModel {
  const hash = 'archive-with-errors';
  const file = resolve(stageOf(scope).assetOutdir, hash + ARCHIVE_SUFFIX);
  return { hash, file, description: UNREAD, recipes: [], sizeBytes: 0, sampleFiles: {}, findings: [] };
}

/** Checks what can be without the archives, which is the code and the variables. It is undefined if they tell nothing. */
export function readWithoutArchives(
  scope: Construct,
  binding: Binding,
  deployment: Deployment,
  hasArchive = true,
): KnownArchive | undefined {
  const { reading } = binding;
  const hasScript =
    reading.codeFolder && new ModelFiles(reading.codeFolder).entries.some(({ path }) => path.endsWith('.py'));
  // An archive may hold a script that gives the variable a meaning of its own.
  const downloads = !hasArchive && downloadVariableOf(reading);
  if (reading.isOpaque || !(hasScript || downloads)) return undefined;
  const program = hasScript ? reading.program : undefined;
  const request = { ...reading, program, path: reading.codeFolder ?? '', isArchiveUnseen: true, deployment };
  return runAndReport(scope, [request])[0]?.unseen;
}

function runAndReport(scope: Construct, requests: readonly StageRequest[]): StageOutcome[] {
  const outcomes = stageModelsSync({ requests, directory: resolve(stageOf(scope).assetOutdir) });
  const findings = outcomes.flatMap((outcome, index) =>
    outcome.findings.map((found) => inWorkingDirectory(found, requests[index]?.path ?? '')),
  );
  report(scope, sortFindings(findings));
  return outcomes;
}

export interface PublishedArchives {
  readonly bucket: IBucket;
  /** The prefix ends in a slash, and an archive's key is the prefix followed by its name. */
  readonly prefix: string;
}

/**
 * Has `cdk deploy` upload archives under their own names, in a folder that is named by their hash. The CDK makes an
 * asset's key from its hash and its file's last extension, so passing a path as the hash sets the whole key, and no
 * Lambda function has to copy the objects.
 */
export function publishArchives(
  scope: Construct,
  hash: string,
  archives: ReadonlyMap<string, StagedModel>,
): PublishedArchives {
  let [bucketName, prefix] = ['', ''];
  for (const [name, { file }] of archives) {
    const location = Stack.of(scope).synthesizer.addFileAsset({
      sourceHash: `${hash}/${name.slice(0, -'.gz'.length)}`,
      fileName: relative(stageOf(scope).outdir, file),
      packaging: FileAssetPackaging.FILE,
      displayName: `${scope.node.id}/${name}`,
    });
    if (!location.objectKey.endsWith(`${hash}/${name}`)) {
      throw new Error(
        "this stack's synthesizer chooses asset keys of its own; use the default synthesizer, or models from a bucket",
      );
    }
    [bucketName, prefix] = [location.bucketName, location.objectKey.slice(0, -name.length)];
  }
  const known = scope.node.tryFindChild('AssetBucket') as IBucket | undefined;
  return { bucket: known ?? Bucket.fromBucketName(scope, 'AssetBucket', bucketName), prefix };
}
