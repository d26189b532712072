import { spawnSync } from 'node:child_process';
import { dirname } from 'node:path';
import { type Finding, finding } from '../../core/base/findings';
import type { ArchiveDescription, ModelDescription } from '../../core/model/description';
import { DEFAULT_VERSIONS } from '../../core/python/frameworks';
import type { Program } from '../../core/python/imports';

/** This Python program compiles each file, and runs none of them. */
const COMPILE = `
import json, sys, warnings
warnings.simplefilter("ignore")
failures = {}
for path in json.load(sys.stdin):
    try:
        with open(path, "rb") as file:
            compile(file.read(), path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        failures[path] = [getattr(error, "lineno", None) or 1, getattr(error, "msg", str(error))]
print(json.dumps([sys.version_info[1], failures]))
`;

type Compiled = [minorVersion: number, failures: Record<string, [line: number, reason: string]>];

/** Has CPython compile the models' code: the version that will run it if that is installed, and otherwise `python3`. */
export function withSyntaxChecked(
  archive: ArchiveDescription,
  root: string,
  pythonVersion: string = DEFAULT_VERSIONS.python,
): ArchiveDescription {
  const paths = [...new Set(archive.models.flatMap((model) => sourcesOf(model).map(({ file }) => file)))];
  if (paths.length === 0) return archive;
  const wanted = Number(pythonVersion.split('.')[1]);
  const compiled = compileWith(`python3.${wanted}`, root, paths) ?? compileWith('python3', root, paths);
  if (!compiled) {
    const skipped = finding(
      'CHECK_SKIPPED',
      {},
      'Python syntax was not checked, because no python3 was found',
      `install Python 3.${wanted}`,
    );
    return { ...archive, findings: [...archive.findings, skipped] };
  }

  const [used, failures] = compiled;
  const models = archive.models.map((model) => {
    // An older Python may reject valid code, and a model's own packed environment may have any version.
    const isSuitable = used >= wanted && (model.python !== undefined || !model.code);
    const found = sourcesOf(model).flatMap(({ file, when }): Finding[] => {
      if (!Object.hasOwn(failures, file)) return [];
      const [line, reason] = failures[file] as [number, string];
      const fix = /null bytes|utf-8/i.test(reason)
        ? 'save the file as UTF-8'
        : isSuitable
          ? 'correct the line'
          : 'correct the line, unless it needs a later Python';
      return [
        finding(
          'PYTHON_SYNTAX',
          { file, line },
          `Python 3.${used} cannot read this: ${reason}`,
          fix,
          isSuitable && when === 'always' ? 'error' : 'warning',
        ),
      ];
    });
    // CPython's message says why the file could not be parsed, so the warning about that adds nothing.
    const isExplained = ({ code, file }: Finding) =>
      code === 'CHECK_SKIPPED' && found.some((each) => each.file === file);
    return { ...model, findings: [...model.findings.filter((each) => !isExplained(each)), ...found] };
  });
  return { ...archive, models };
}

/** Has `python3` compile one file, whose absolute path is given. */
export function syntaxErrorsIn(file: string): Finding[] {
  const [used, failures = {}] = compileWith('python3', dirname(file), [file]) ?? [];
  return Object.values(failures).map(([line, reason]) =>
    finding('PYTHON_SYNTAX', { file, line }, `Python 3.${used} cannot read this: ${reason}`, 'correct the line'),
  );
}

/** A script in which no hook was found has not been read as a program, and a syntax error may be the reason. */
function sourcesOf({ code, findings }: ModelDescription): Program['sources'] {
  const refused = findings.filter((found) => found.code === 'HANDLER_INVALID' && found.file?.endsWith('.py'));
  return code?.sources ?? refused.map(({ file = '' }) => ({ file, when: 'always' }));
}

function compileWith(python: string, cwd: string, paths: readonly string[]): Compiled | undefined {
  // Python runs in isolated mode, so that no module of the archive can shadow a standard one.
  const input = JSON.stringify(paths);
  const { status, stdout } = spawnSync(python, ['-I', '-S', '-c', COMPILE], {
    cwd,
    input,
    encoding: 'utf8',
    timeout: 60_000,
  });
  return status === 0 ? JSON.parse(stdout) : undefined;
}
