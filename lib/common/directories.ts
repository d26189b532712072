import { resolve } from 'node:path';
import { Stack, Stage } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

/** A folder of this package's build output, beside the compiled `lib`. */
export function builtDirectory(name: 'smserve' | 'deploy-function'): string {
  return resolve(__dirname, '..', '..', name);
}

/** The stage whose cloud assembly a construct's assets are written to. */
export function stageOf(scope: Construct): Stage {
  const stage = Stage.of(scope);
  if (!stage) throw new Error('an endpoint must be part of a CDK App');
  return stage;
}

/** Whether `aws:cdk:bundling-stacks` leaves out the construct's stack, as `cdk ls` and `cdk deploy --exclusively` do. */
export function isPackingSkipped(scope: Construct): boolean {
  return !Stack.of(scope).bundlingRequired;
}
