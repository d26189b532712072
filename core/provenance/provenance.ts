// Gives a model's environment the libraries, and the versions, that its files and its code call for.

import { type Finding, finding } from '../base/findings';
import { compareText, quote } from '../base/text';
import type { ModelFiles } from '../files/model-files';
import { codeTexts } from '../model/code';
import type { ModelDescription } from '../model/description';
import { withFindings } from '../model/inspect-versions';
import { awsImageNamed } from '../python/aws-images';
import { type Choices, linesOf, NEEDS_ITS_OWN_TORCH } from '../python/framework-version';
import { areEquivalentPackages } from '../python/frameworks';
import { type AgeHints, type PythonNeeds, withPackages } from '../python/needs';
import { packageNameOf } from '../python/requirements';
import { withoutProse } from '../python/source-text';
import { allows, isAtLeast, pinOf } from '../python/versions';
import type { Clue } from './clue';
import { codeClues } from './code-clues';
import { fileClues, NUMPY_2_DAY } from './file-clues';
import { lockFindings } from './lock-check';

const UNPICKLES = /pickle|joblib|\bdill\b|pycaret|mlflow/;
const LOADS_MODEL = /\b(load_model|load_weights|model_from_json)\b/;

export function withProvenance(files: ModelFiles, model: ModelDescription, choices: Choices): ModelDescription {
  const { python, code, handler, directory, versions } = model;
  if (!python) return model;
  const lines = linesOf(python, choices).filter((line) => !line.startsWith('-'));
  const has = (name: string) => [...python.packages, ...lines].some((line) => packageNameOf(line) === name);
  const texts = codeTexts(files, code?.sources ?? []).map((each) => ({ ...each, text: withoutProse(each.text) }));
  const text = texts.map((each) => each.text).join('\n');
  const loadsByDefault = Boolean(handler?.modelFiles ?? (handler && versions[0]?.file));
  const loadsKeras = /\bkeras\b/.test(text) && LOADS_MODEL.test(text);
  const reader = { has, unpickles: loadsByDefault || UNPICKLES.test(text), loadsKeras };
  const isTorchChosen =
    choices.frameworkVersions?.torch ||
    lines.some((line) => pinOf(line) && NEEDS_ITS_OWN_TORCH.test(packageNameOf(line) ?? ''));
  const clues = [
    ...(python.hints?.pins ?? []).map((pin): Clue => ({ file: '', observation: python.pinReason, pins: [pin] })),
    ...fileClues(files, [directory, ...(files.codeFolder ? [files.codeFolder] : [])], reader),
    ...codeClues(texts, has('torchtext') && !isTorchChosen),
  ];
  const needs = withPackages(
    python,
    clues.flatMap(({ packages = [] }) => packages),
  );
  const chosen = [...lines, ...python.requirements.constraints, ...(python.lock?.pins ?? [])];
  const { hints, findings } = weigh(clues, chosen, choices);
  const all: PythonNeeds = { ...needs, hints };
  return withFindings({ ...model, python: all }, [...findings, ...lockFindings(all, lines)]);
}

/** Keeps the clues that what the user chose leaves open. `lines` is the user's requirements, constraints and lock. */
function weigh(
  clues: readonly Clue[],
  lines: readonly string[],
  choices: Choices,
): { hints?: AgeHints; findings: Finding[] } {
  const { compatibleWith, frameworkVersions = {} } = choices;
  const frameworks = Object.entries(frameworkVersions).map(([name, version]) => `${name}==${version}`);
  const chosen = [...lines, ...frameworks, ...(awsImageNamed(compatibleWith)?.pins ?? [])];
  const linesFor = (name: string) =>
    chosen.filter((line) => packageNameOf(line) === name || areEquivalentPackages(name, packageNameOf(line) ?? ''));
  const findings = linesFor('scikit-learn').some(pinOf) ? [] : clues.flatMap((clue) => clue.finding ?? []);

  const pins = new Map<string, string>();
  for (const { pin, clue } of byPrecedence(clues)) {
    const [name, version] = [packageNameOf(pin) ?? '', versionIn(pin)];
    const theirs = linesFor(name);
    const rival = pins.get(name) ?? theirs.find(pinOf) ?? theirs.find((line) => !allows(line, version));
    if (!rival) pins.set(name, pin);
    if (!rival && clue.observation)
      findings.push(
        finding(
          'VERSION_CHOSEN',
          clue,
          `${pin} is installed, because ${clue.observation}`,
          'a requirement overrides this',
        ),
      );
    if (rival && mayNotLoad(clue, version, pinOf(rival))) {
      const cause = `${clue.observation}, and it may not load with ${quote(rival)}`;
      findings.push(
        finding('VERSION_UNCERTAIN', clue, cause, `ask for ${pin}, or save it again with the other version`),
      );
    }
  }

  const notBefore = clues
    .flatMap((clue) => clue.notBefore ?? [])
    .sort()
    .at(-1);
  const old = linesFor('numpy').some((line) => /[=<>]/.test(line)) ? undefined : clues.find((clue) => clue.numpyBefore);
  const isTooNew = old && notBefore === NUMPY_2_DAY;
  if (isTooNew)
    findings.push(
      finding('VERSION_UNCERTAIN', old, `${old.observation}, but a pickle was written by NumPy 2`, 'update the line'),
    );
  else if (old)
    findings.push(
      finding(
        'VERSION_CHOSEN',
        old,
        `numpy<${old.numpyBefore} is installed, because ${old.observation}`,
        'a requirement overrides this',
      ),
    );
  const hints = {
    pins: pins.size > 0 ? [...pins.values()].sort(compareText) : undefined,
    // A minimum age matters only beside a version that gives a date, and would otherwise make equal environments differ.
    notBefore: pins.size > 0 || chosen.some(pinOf) ? notBefore : undefined,
    numpyBefore: isTooNew ? undefined : old?.numpyBefore,
  };
  return { hints: Object.values(hints).some(Boolean) ? hints : undefined, findings };
}

function versionIn(pin: string): string {
  return /\d+(\.\d+)*(?=(\.\*)?$)/.exec(pin)?.[0] ?? '';
}

/** No library promises to read what a later release wrote, and some do not read what an earlier one did. */
function mayNotLoad({ isFragile, observation }: Clue, writer: string, reader = ''): boolean {
  const [written, read] = [writer, reader].map((version) => version.split('.', 2).join('.')) as [string, string];
  if (written === read || !observation) return false;
  return Boolean(isFragile) || (read !== '' && !isAtLeast(read, written));
}

/** An exact pin comes before a minimum, and a later version before an earlier one, since it may read both files. */
function byPrecedence(clues: readonly Clue[]): { pin: string; clue: Clue }[] {
  const all = clues.flatMap((clue) => (clue.pins ?? []).map((pin) => ({ pin, clue })));
  const [isMinimum, isLater] = [
    (pin: string) => Number(pin.includes('>=')),
    (a: string, b: string) => Number(!isAtLeast(versionIn(b), versionIn(a))),
  ];
  return all.sort((a, b) => isMinimum(a.pin) - isMinimum(b.pin) || isLater(b.pin, a.pin) - isLater(a.pin, b.pin));
}
