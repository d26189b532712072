import { isAbsolute, join, relative } from 'node:path';
import { describeFinding, type Finding } from '../../core/base/findings';
import { plural, visible } from '../../core/base/text';
import { isInside } from '../../core/files/model-files';

/** Formats errors and warnings as a compiler lists them: a count, and then one on each line. */
export function listFindings(findings: readonly Finding[]): string {
  const lines = findings.map((found) => `  ${found.severity} ${found.code}: ${visible(describeFinding(found))}`);
  return [countFindings(findings), ...lines].join('\n');
}

/** Counts the errors and warnings, as in "2 errors and 1 warning". */
export function countFindings(findings: readonly Finding[]): string {
  const counts = (['error', 'warning'] as const).flatMap((severity) => {
    const { length } = findings.filter((found) => found.severity === severity);
    return length > 0 ? plural(length, severity) : [];
  });
  return counts.join(' and ') || 'no errors';
}

/** Gives a finding of the model at `root` a path from the working directory, which a terminal or an editor can open. */
export function inWorkingDirectory(found: Finding, root: string): Finding {
  const { file = '' } = found;
  const path = isAbsolute(file) ? file : join(root, file);
  return { ...found, file: isInside('', path) ? relative('', path) : path };
}
