/** Helpers for an app's own tests, imported as `cdk-sagemaker-serving/testing`. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { NOT_PACKED } from '../toolchain/deployment/not-packed';
import { RESOURCE_TYPES } from '../toolchain/deployment/smoke-plan';
import { stageOf } from './common/directories';
import { SOURCES_POLICY_PREFIX } from './model/execution-role';

const PLACEHOLDER = 'ASSET_HASH';

const HASH = /[\da-f]{64}/g;

/** The policy that reads a model has a hash of the model's key in its name, and in its logical id the CDK's too. */
const POLICY_ID = new RegExp(`(${SOURCES_POLICY_PREFIX})[\\da-f]{8}([\\dA-F]{8})?`, 'g');

/** A CloudFormation template, as plain data. */
export interface StableTemplate {
  /** Its resources, by logical id. */
  readonly Resources: Record<string, StableResource>;
  /** Its other sections, such as `Outputs`. */
  readonly [section: string]: unknown;
}

/** One resource of a template. */
export interface StableResource {
  /** Its type, such as `AWS::SageMaker::Endpoint`. */
  readonly Type: string;
  /**
   * Its properties.
   * @default - it has none
   */
  readonly Properties?: Record<string, unknown>;
}

/**
 * A stack's template for a snapshot test. It changes when the infrastructure does, and not with the bytes of a model,
 * its code or any other asset, nor with whether they were packed. It cannot be deployed.
 */
export function stableTemplate(stack: Stack): StableTemplate {
  const template = JSON.stringify(Template.fromStack(stack).toJSON());
  const hashes = assetHashesIn(stageOf(stack).outdir);
  const stable: StableTemplate = JSON.parse(
    template
      .replace(HASH, (hash) => (hashes.has(hash) ? PLACEHOLDER : hash))
      .replaceAll(NOT_PACKED, PLACEHOLDER)
      .replace(POLICY_ID, '$1'),
  );
  for (const { Type, Properties = {} } of Object.values(stable.Resources ?? {})) {
    // The smoke test's requests are made from the model, and the CDK's own record lists the versions of libraries.
    if (Type === RESOURCE_TYPES.smokeTest) Properties.Plan = PLACEHOLDER;
    if (Type === 'AWS::CDK::Metadata') Properties.Analytics = PLACEHOLDER;
  }
  return stable;
}

/** Any other hash, such as the digest of an image that the user has pinned, is part of the infrastructure. */
function assetHashesIn(assembly: string): Set<string> {
  const manifests = readdirSync(assembly).filter((name) => name.endsWith('.assets.json'));
  const ids = manifests.flatMap((name) => {
    const { files = {}, dockerImages = {} } = JSON.parse(readFileSync(join(assembly, name), 'utf8'));
    return Object.keys({ ...files, ...dockerImages });
  });
  return new Set(ids.flatMap((id) => id.match(HASH) ?? []));
}
