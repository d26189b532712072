import { type Finding, finding } from '../../core/base/findings';
import { quote } from '../../core/base/text';

const LIMITS = { entries: 100, bytesEach: 1024, bytesInAll: 32 * 1024 };

export function fitsInVariable(text: string): boolean {
  return Buffer.byteLength(text) <= LIMITS.bytesEach;
}

/** Checks SageMaker's limits on environment variables. A value that is only known at deployment is passed as empty. */
export function* environmentFindings(entries: readonly (readonly [name: string, value: string])[]): Generator<Finding> {
  const beyond = (message: string, fix = 'put long values in a file in the archive') =>
    finding('ENVIRONMENT_LIMIT', {}, message, fix);
  if (entries.length > LIMITS.entries) {
    const cause = `the environment has ${entries.length} variables with the runtime's own, and SageMaker allows ${LIMITS.entries}`;
    yield beyond(cause, 'put some in a file in the archive');
  }
  for (const entry of entries) {
    const size = Math.max(...entry.map((text) => Buffer.byteLength(text)));
    if (size > LIMITS.bytesEach)
      yield beyond(
        `the variable ${quote(entry[0])} is longer than the ${LIMITS.bytesEach} bytes that SageMaker allows, at ${size}`,
      );
  }
  const size = Buffer.byteLength(entries.flat().join(''));
  if (size > LIMITS.bytesInAll)
    yield beyond(`the environment has ${size} bytes, and SageMaker allows ${LIMITS.bytesInAll}`);
}
