import * as cdk from 'aws-cdk-lib';
import { Annotations } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { messageOf } from '../../core/base/errors';
import { describeFinding, type Finding, isError, placeOf } from '../../core/base/findings';
import { listFindings } from '../../toolchain/preflight/report';

/** The build compiles against the oldest supported aws-cdk-lib, whose types do not declare this class. */
const { Validations } = cdk as {
  Validations?: { of(scope: Construct): { acknowledge?(rule: { id: string; reason: string }): void } };
};

/** `id` is what users acknowledge the warning by, so it never changes. */
export function warn(scope: Construct, id: string, message: string): void {
  Annotations.of(scope).addWarningV2(`cdk-sagemaker-serving:${id}`, message);
}

/** Tells cdk-nag, and whoever reads its report, why one of our own resources departs from a rule. */
export function acknowledge(scope: Construct, id: string, reason: string): void {
  // The oldest CDK that we support has no Validations.
  Validations?.of(scope).acknowledge?.({ id, reason });
}

/** Errors stop synthesis, all at once. A warning is acknowledged by its code, and a repair is shown as information. */
export function report(scope: Construct, findings: readonly Finding[]): void {
  const serious = findings.filter(({ severity }) => severity !== 'info');
  if (serious.some(isError)) throw new Error(listFindings(serious));
  for (const found of serious) warn(scope, found.code, describeFinding(found));
  const notes = findings
    .filter(({ severity }) => severity === 'info')
    .map((note) => [placeOf(note), note.message].filter(Boolean).join(': '));
  if (notes.length > 0) Annotations.of(scope).addInfo(notes.join('\n'));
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
