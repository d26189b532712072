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

/** Adds a warning. Users acknowledge it by its `id`, so an id never changes once it is released. */
export function warn(scope: Construct, id: string, message: string): void {
  Annotations.of(scope).addWarningV2(`cdk-sagemaker-serving:${id}`, message);
}

/** Tells cdk-nag, and whoever reads its report, why one of our own resources departs from a rule. */
export function acknowledge(scope: Construct, id: string, reason: string): void {
  // The oldest supported aws-cdk-lib has no Validations class.
  Validations?.of(scope).acknowledge?.({ id, reason });
}

/** Throws one error that lists every finding, if any is an error. Otherwise it adds them as warnings and notes. */
export function report(scope: Construct, findings: readonly Finding[]): void {
  const serious = findings.filter(({ severity }) => severity !== 'info');
  if (serious.some(isError)) throw new Error(listFindings(serious));
  for (const found of serious) warn(scope, found.code, describeFinding(found));
  // A multi-model endpoint's archives are often alike, so each note is given once, with the first of its places.
  const places = new Map<string, string[]>();
  for (const note of findings.filter(({ severity }) => severity === 'info'))
    places.set(note.message, [...(places.get(note.message) ?? []), placeOf(note)]);
  const notes = [...places].map(([message, [first, ...others]]) =>
    [others.length > 0 ? `${first} and ${others.length} more` : first, message].filter(Boolean).join(': '),
  );
  if (notes.length > 0) Annotations.of(scope).addInfo(notes.join('\n'));
}

/** Reports findings during validation, so that they reflect what the user has changed since the construct was made. */
export function reportAtSynthesis(scope: Construct, findingsOf: () => readonly Finding[]): void {
  const validate = () => {
    const findings = findingsOf();
    report(
      scope,
      findings.filter((found) => !isError(found)),
    );
    return findings.filter(isError).map((found) => `${found.code}: ${describeFinding(found)}`);
  };
  scope.node.addValidation({ validate });
}

/** Runs part of a construct's set-up, and starts the message of any error with the construct's path. */
export function reportingFor<T>(scope: Construct, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new Error(`${scope.node.path}: ${messageOf(error)}`, { cause: error });
  }
}

/** Checks a required prop at run time, because a JavaScript caller has no compiler to do it. */
export function requireProp(isGiven: boolean, prop: string, example: string): void {
  if (!isGiven) throw new Error(`${prop} must be given, as in ${example}`);
}
