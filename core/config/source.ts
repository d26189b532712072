import { type Finding, type FindingCode, finding, findingsOf, type Severity } from '../base/findings';
import { type ConfigLines, lineOf, outlineConfig } from './outline';
import { parseConfig } from './parse';
import type { ModelConfig } from './types';

/** The file that a config came from, and the line of each of its fields. */
export interface ConfigSource {
  readonly file?: string;
  readonly lines: ConfigLines;
}

/** The source of a config that has no file, such as one that a model completed as it loaded. */
export const NO_SOURCE: ConfigSource = { lines: {} };

/** Makes a finding about the field at a path such as `input.0.dims`. */
export type Report = (code: FindingCode, path: string, message: string, fix: string, severity?: Severity) => Finding;

export function reporterFor({ file, lines }: ConfigSource, lead = ''): Report {
  return (code, path, message, fix, severity) =>
    finding(code, { file, line: lineOf(lines, path) }, lead + message, fix, severity);
}

export interface ReadConfig {
  /** Undefined if the text does not parse. */
  readonly config?: ModelConfig;
  readonly source: ConfigSource;
  readonly findings: Finding[];
}

/** Parses a `config.pbtxt`, and finds all that is wrong with its text. */
export function readConfig(text: string, file: string): ReadConfig {
  const { lines, findings } = outlineConfig(text, file);
  const source = { file, lines };
  try {
    return { config: parseConfig(text, file), source, findings };
  } catch (error) {
    const [failure] = findingsOf(error) as [Finding];
    // After a syntax error the lenient reader may have lost its place, so its later findings are not trusted.
    const blocking = findings.filter(({ code }) => code !== 'CONFIG_PLACEHOLDER_IN_STRING');
    const isExplained = blocking.some(({ line = 0 }) => line <= (failure.line ?? 0));
    const trusted = findings.filter(({ code }) => isExplained || code !== 'CONFIG_UNKNOWN_FIELD');
    return { source, findings: isExplained ? trusted : [failure, ...trusted] };
  }
}
