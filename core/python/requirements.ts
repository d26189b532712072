// Reads requirements files line by line, and leaves each requirement's own syntax to the installer. A parser such as
// pip-requirements-js rejects forms that pip accepts, and so would refuse archives that work.

import { posix } from 'node:path';
import { type Finding, failWith, finding, findingsOf, type Place, placeOf } from '../base/findings';
import { MOUNTED_PATH } from '../base/platform';
import { compareText, quote } from '../base/text';
import type { ModelFiles } from '../files/model-files';
import { packageOfModule } from './modules';

/** The content of some `requirements.txt` files, normalised so that it does not depend on their paths or encodings. */
export interface RequirementSet {
  /** The files that were read, including those that `-r` and `-c` lines name. */
  readonly files: readonly string[];
  /** The options in their written order, and then the requirements, sorted. */
  readonly lines: readonly string[];
  readonly constraints: readonly string[];
  /** The wheels and folders of the archive that requirements name. `lines` refers to each by its `localName`. */
  readonly local: readonly string[];
  /** Findings for the lines that no installer would accept. */
  readonly findings: readonly Finding[];
}

export const NO_REQUIREMENTS: RequirementSet = { files: [], lines: [], constraints: [], local: [], findings: [] };

const OPTION = /^(-[rcef]|--(?:requirement|constraint|editable|find-links)(?=[\s=]))[\s=]*(.+)$/;
const REMOTE = /^(?!file:)[a-z][\w+]*:\/\/|^git[+@]/i;
const PATH_REQUIREMENT = /^([\w.[\], -]+@\s*)?((?:file:|[./]|[\w.+-]+\/)[^\s;[]*|[^\s;[]+\.(?:whl|zip|tar\.gz))(.*)$/;

/** These standard modules are not on PyPI. Some others are, as backports for old Pythons, so they are not refused. */
const NEVER_PACKAGES = 'base64 collections io itertools json math os pickle random re subprocess sys time'.split(' ');

/** The worker has its own version of these. The real ones are not on PyPI, or no longer install. */
const BUILT_IN = /^sagemaker-(containers|(xgboost|sklearn|scikit-learn)-container)$/;

export function localName(local: readonly string[], index: number): string {
  return `local/${index}/${posix.basename(local[index] ?? '') || 'package'}`;
}

/** The normalised name of the package in a requirement, which may also be a wheel's file name. */
export function packageNameOf(line: string): string | undefined {
  const name = /([\w.]+)-\d[^/]*\.whl\b/.exec(line)?.[1] ?? /^[a-z\d][\w.-]*(?![\w.-]*[+:/])/i.exec(line)?.[0];
  return line.startsWith('-') ? undefined : name?.toLowerCase().replace(/[-_.]+/g, '-');
}

/** Reads those of these files that exist, as one set. */
export function readRequirements(files: ModelFiles, top: string, paths: readonly string[]): RequirementSet {
  const reader = new RequirementReader(files, top);
  for (const path of paths.filter((each) => files.has(each))) reader.read(path, reader.lines);
  const isOption = (line: string) => line.startsWith('-');
  const lines = [...reader.lines];
  return {
    files: [...reader.seen],
    lines: [...lines.filter(isOption), ...lines.filter((line) => !isOption(line)).sort(compareText)],
    constraints: [...reader.constraints].sort(compareText),
    local: reader.local,
    findings: reader.findings,
  };
}

class RequirementReader {
  readonly seen = new Set<string>();
  readonly lines = new Set<string>();
  readonly constraints = new Set<string>();
  readonly local: string[] = [];
  readonly findings: Finding[] = [];
  private readonly pins = new Map<string, { version: string; text: string; place: Place }>();

  constructor(
    private readonly files: ModelFiles,
    private readonly top: string,
  ) {}

  read(file: string, into: Set<string>): void {
    if (this.seen.has(file)) return;
    this.seen.add(file);
    for (const [line, text] of entriesOf(this.files.readText(file))) {
      if (BUILT_IN.test(packageNameOf(text) ?? '')) {
        const cause = `${quote(text)} is not installed, because the server provides what scripts import from it`;
        this.findings.push(finding('CONFIG_NO_EFFECT', { file, line }, cause, 'it can stay'));
        continue;
      }
      try {
        this.readLine(text, (written) => this.find(written, file, line), into);
        this.findings.push(...nameFindings(text, { file, line }), ...this.pinFindings(text, { file, line }));
      } catch (error) {
        this.findings.push(...findingsOf(error));
      }
    }
  }

  private pinFindings(text: string, place: Place): Finding[] {
    const version = /^[\w.-]+ ?== ?(\d[\d.]*?)(\.0)*$/.exec(text)?.[1];
    const name = packageNameOf(text);
    if (!version || !name) return [];
    const first = this.pins.get(name) ?? { version, text, place };
    this.pins.set(name, first);
    if (first.version === version) return [];
    return [
      finding(
        'REQUIREMENTS_INVALID',
        place,
        `${quote(text)} contradicts ${quote(first.text)} in ${placeOf(first.place)}`,
        'keep one',
      ),
    ];
  }

  private readLine(text: string, find: (written: string) => string, into: Set<string>): void {
    const [, option = '', argument = text] = OPTION.exec(text) ?? [];
    const kind = option.replace(/^-+/, '')[0];
    // An editable install would point into a folder that is gone by the time that the model runs.
    if (REMOTE.test(argument)) into.add(kind === 'e' ? argument : text);
    else if (kind === 'r') this.read(find(argument), into);
    else if (kind === 'c') this.read(find(argument), this.constraints);
    else if (kind === 'f') into.add(`--find-links ${this.carry(find(argument))}`);
    else {
      const requirement = kind === 'e' && !/^[./]/.test(argument) ? `./${argument}` : argument;
      const [, name = '', path, rest] = PATH_REQUIREMENT.exec(requirement) ?? [];
      into.add(path && !REMOTE.test(path) ? `${name}${this.carry(find(path))}${rest}` : text);
    }
  }

  private carry(path: string): string {
    if (!this.local.includes(path)) this.local.push(path);
    return `./${localName(this.local, this.local.indexOf(path))}`;
  }

  private find(written: string, file: string, line: number): string {
    const path = written.replace(/^file:(\/\/)?/, '');
    const folders = MOUNTED_PATH.test(path)
      ? ['', this.top]
      : path.startsWith('/')
        ? []
        : [posix.dirname(file), this.top];
    const found = folders
      .map((folder) => posix.join(folder, path.replace(MOUNTED_PATH, '')).replace(/^\.\/?$|\/$/, ''))
      .find((candidate) => candidate === '' || this.files.has(candidate));
    if (found !== undefined) return found;
    const fix = 'put it there, or name the package and its version instead';
    return failWith('REQUIREMENTS_INVALID', { file, line }, `${quote(written)} is not in the archive`, fix);
  }
}

/** Checks a line for the mistakes that are common in a file written by hand, or exported by conda. */
function nameFindings(text: string, place: Place): Finding[] {
  const [, name, rest = ''] = /^([\w.-]+)\s*(?:\[[^\]]*\]\s*)?(.*)$/.exec(text) ?? [];
  if (!name || /^-|\$\{/.test(text) || REMOTE.test(text) || PATH_REQUIREMENT.test(text)) return [];
  const invalid = (message: string, fix: string) => [finding('REQUIREMENTS_INVALID', place, message, fix)];
  if (!/^($|[;@(]|--|[<>]|[=!~]=)/.test(rest))
    return invalid(`${quote(text)} is not a requirement`, 'write one package on each line, as NAME or NAME==VERSION');
  if (['cv2', 'PIL', 'skimage', 'yaml'].includes(name) || text === 'sklearn')
    return invalid(
      `${quote(name)} is the name of a module, not of the package that has it`,
      `write ${packageOfModule(name)}`,
    );
  if (NEVER_PACKAGES.includes(name))
    return invalid(`${quote(name)} is part of Python, and no package`, 'remove the line');
  return [];
}

/** A file's entries with their line numbers: continued lines are joined, and comments are dropped. */
export function entriesOf(text: string): [line: number, text: string][] {
  const entries: [number, string][] = [];
  let pending = '';
  for (const [index, line] of [...text.split(/\r\n?|\n/), ''].entries()) {
    pending += line.replace(/(^|\s)#.*/, '').trimEnd();
    if (pending.endsWith('\\')) {
      pending = pending.slice(0, -1);
      continue;
    }
    if (pending.trim()) entries.push([index + 1, pending.trim().replace(/\s+/g, ' ')]);
    pending = '';
  }
  return entries;
}
