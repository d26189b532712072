// Gets code that is kept apart from the weights to the container: in its image where we build that, and else through S3.
import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { Token } from 'aws-cdk-lib';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { codeLocationOf } from '../../../core/archive/code-location';
import { CODE_VARIABLE } from '../../../core/base/platform';
import { megabytes, quote, suggest } from '../../../core/base/text';
import { ModelFiles } from '../../../core/files/model-files';
import { CODE_IN_IMAGE } from '../../../toolchain/image/context';
import { requireProp, warn } from '../../common/report';
import { publishArchives, stageModels } from '../archives/assets';
import { type ArchiveAsset, type ArchiveLocation, s3UriOf } from '../archives/served-archives';
import type { ContainerEnvironment } from '../environment/container-environment';
import type { RuntimeDefinition } from '../runtime/serving-image';
import type { ModelCode } from './model-code';

/** A larger folder is nearly always a whole project, or holds the weights. */
const MAX_CODE_BYTES = 500 * 2 ** 20;

const ARCHIVE_NAME = 'sourcedir.tar.gz';

export interface BoundCode {
  /** The folder on this machine, where synthesis can read the code. */
  readonly folder?: string;
  /** Where the container downloads it from, if it does. */
  readonly location?: ArchiveLocation;
  /** Set where there is code that synthesis cannot read. */
  readonly isUnseen?: boolean;
  /** Set where the `code` prop gave it, so that the archive is never served without it. */
  readonly isRequired?: boolean;
}

export function bindCode(
  scope: Construct,
  code: ModelCode | undefined,
  runtime: RuntimeDefinition,
  environment: ContainerEnvironment,
): BoundCode {
  if (code === undefined) return runtime.awsContainer ? {} : bindVariables(scope, runtime, environment);
  requireProp(code?._source !== undefined, 'code', "ModelCode.fromAsset('src')");
  if (runtime.awsContainer)
    throw new Error(
      `AWS's ${runtime.awsContainer.kind} container reads code only from the archive; use Runtime.bundled(), or put it there with smserve pack --code`,
    );
  const { path, entryPoint, bucket } = code._source;
  environment.setFromProp('program', entryPoint, 'entryPoint');
  const placeAt = (location: string) => {
    environment.setFromProp('codeLocation', location, 'the location of code');
    // A download may fail on one instance alone, which must not then run the archive's own script.
    if (location !== CODE_IN_IMAGE && !runtime.hasOtherServer) environment.setFromProp('codeRequired', 'true');
  };
  if (bucket) {
    const isPrefix = !Token.isUnresolved(path) && !/\.(gz|tgz|tar|zip|py)$/.test(path);
    const location = { bucket, key: isPrefix ? path.replace(/\/?$/, '/') : path, isPrefix };
    placeAt(s3UriOf(location));
    return { location, isUnseen: true, isRequired: true };
  }

  checkFolder(path, entryPoint);
  if (existsSync(join(path, '.env')))
    warn(scope, 'secretsInCode', `${join(path, '.env')} is deployed with the code; move it out if it holds secrets`);
  if (runtime.buildOptions) {
    placeAt(CODE_IN_IMAGE);
    return { folder: path };
  }
  const [staged] = stageModels(scope, [{ path, isOpaque: true }]) as [ArchiveAsset];
  const published = publishArchives(scope, staged.hash, new Map([[ARCHIVE_NAME, staged]]));
  const location = { bucket: published.bucket, key: published.prefix + ARCHIVE_NAME, isPrefix: false };
  placeAt(s3UriOf(location));
  return { folder: path, location, isRequired: true };
}

/** Honours the variables with which AWS's containers are told where the code is. */
function bindVariables(scope: Construct, runtime: RuntimeDefinition, environment: ContainerEnvironment): BoundCode {
  const [codeLocation, tfsCodeBucket, tfsCodePrefix] = (
    ['codeLocation', 'tfsCodeBucket', 'tfsCodePrefix'] as const
  ).map((setting) => environment.textOf(setting));
  // A token's text stands in the place of a bucket's name or of a key, so an address with tokens in it still splits.
  const found = codeLocationOf({ codeLocation, tfsCodeBucket, tfsCodePrefix });
  if (found === undefined) return {};
  if (typeof found !== 'string') {
    const bucket = Bucket.fromBucketName(scope, 'CodeBucket', found.bucket);
    const endsInToken = found.key.endsWith('}/');
    const key = endsInToken ? found.key.slice(0, -1) : found.key;
    return { location: { bucket, key, isPrefix: endsInToken || /(^|\/)$/.test(key) }, isUnseen: true };
  }
  if (Token.isUnresolved(found))
    warn(
      scope,
      'codeLocation',
      `${CODE_VARIABLE} is known only at deployment, so grant the endpoint access to it yourself, or use ModelCode.fromBucket`,
    );
  else if (runtime.buildOptions && !runtime.buildOptions.baseImage) {
    warn(
      scope,
      'codeLocation',
      `${CODE_VARIABLE} is ${quote(found)}, which the image does not have; give code: ModelCode.fromAsset(FOLDER) in its place`,
    );
    return {};
  }
  return { isUnseen: true };
}

function checkFolder(path: string, entryPoint: string | undefined): void {
  if (!existsSync(path))
    throw new Error(`the code ${path} does not exist; give a folder, relative to the working directory`);
  if (!statSync(path).isDirectory()) {
    const fix = path.endsWith('.py')
      ? `use ModelCode.fromAsset(${quote(dirname(path))}, { entryPoint: ${quote(basename(path))} })`
      : 'unpack it, and give the folder';
    throw new Error(`the code ${path} is a file; ${fix}`);
  }
  if (existsSync(join(path, 'cdk.json')))
    throw new Error(`the code ${path} is the whole CDK app; give a folder that holds only the script and its modules`);
  const files = new ModelFiles(path);
  if (files.entries.length === 0) throw new Error(`the code ${path} is empty; put the script there`);
  if (files.sizeOf('') > MAX_CODE_BYTES)
    throw new Error(
      `the code ${path} has ${megabytes(files.sizeOf(''))}, and may have ${megabytes(MAX_CODE_BYTES)}; put weights and data in the model`,
    );
  const scripts = files.entries.map((entry) => entry.path).filter((each) => each.endsWith('.py'));
  if (
    entryPoint !== undefined &&
    !Token.isUnresolved(entryPoint) &&
    !files.has(join(entryPoint.replace(/(\.py)?$/, '.py')))
  )
    throw new Error(`entryPoint is ${quote(entryPoint)}, which is not in ${path}; ${suggest(entryPoint, scripts)}`);
}
