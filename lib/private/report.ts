import { Annotations } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { messageOf } from '../../core/errors';

/** `id` is what users acknowledge the warning by, so it never changes. */
export function warn(scope: Construct, id: string, message: string): void {
  Annotations.of(scope).addWarningV2(`cdk-sagemaker-serving:${id}`, message);
}

/** Runs part of a construct's set-up, and leads any error with the construct's path. */
export function reportingFor<T>(scope: Construct, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new Error(`${scope.node.path}: ${messageOf(error)}`);
  }
}

/** For a prop that TypeScript would demand, since JavaScript callers get no such help. */
export function requireProp(isGiven: boolean, prop: string, example: string): void {
  if (!isGiven) throw new Error(`${prop} must be given, as in ${example}`);
}
