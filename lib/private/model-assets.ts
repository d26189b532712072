import { join, relative, resolve } from 'node:path';
import { FileAssetPackaging, Stack, Stage } from 'aws-cdk-lib';
import { Bucket, type IBucket } from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { sortFindings } from '../../core/checks/check-archive';
import { isInside } from '../../core/files/model-files';
import type { StagedModel, StageRequest } from '../../toolchain/packing/stage';
import { stageModelsSync } from '../../toolchain/packing/stage-sync';
import type { ContainerEnvironment } from './environment';
import { report } from './report';

export const ARCHIVE_SUFFIX = '.tar.gz';

export function stageOf(scope: Construct): Stage {
  const stage = Stage.of(scope);
  if (!stage) throw new Error('an endpoint must be part of a CDK App');
  return stage;
}

/** Reads, checks and packs models into the cloud assembly. The errors of all, and of the environment, come at once. */
export function stageModels(
  scope: Construct,
  requests: readonly StageRequest[],
  environment: ContainerEnvironment,
): StagedModel[] {
  const outcomes = stageModelsSync({ requests, directory: resolve(stageOf(scope).assetOutdir) });
  // From the working directory, so that a terminal or an editor can open the place.
  const findings = outcomes.flatMap((outcome, index) =>
    outcome.findings.map((found) => ({
      ...found,
      file: shortPath(join(requests[index]?.path ?? '', found.file ?? '')),
    })),
  );
  report(scope, sortFindings([...findings, ...environment.findings]));
  return outcomes.flatMap(({ staged }) => staged ?? []);
}

function shortPath(path: string): string {
  return isInside('', path) ? relative('', path) : path;
}

export interface PublishedArchives {
  readonly bucket: IBucket;
  /** Ends in a slash. Each archive's key is this and its name. */
  readonly prefix: string;
}

/**
 * Has `cdk deploy` upload archives under their own names, in a folder that is named by their content. An asset's key
 * is its hash and its file's last extension, so a path given as the hash does this without a Lambda to copy them.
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
  return { bucket: Bucket.fromBucketName(scope, 'AssetBucket', bucketName), prefix };
}
