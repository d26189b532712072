import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { assertExists } from '../core/archive/unpack';
import { ServingError } from '../core/base/errors';
import { type Finding, finding, findingsOf, isError } from '../core/base/findings';
import { decodeText, quote, suggest } from '../core/base/text';
import { sortFindings } from '../core/checks/check-archive';
import { parseConfigAsWritten } from '../core/config/parse';
import { StorageError } from '../core/files/storage';
import type { ArchiveDescription } from '../core/model/description';
import { choiceOfVariables, modelsCalledBy } from '../core/serving/call-graph';
import { readSettings } from '../core/settings/settings';
import { offlineFindings } from '../toolchain/preflight/assumptions';
import { checkConfigFile } from '../toolchain/preflight/config-file';
import { gpuFindings, type Instance } from '../toolchain/preflight/instance';
import { INSTANCE_TYPES } from '../toolchain/preflight/instance-table';
import { variableLimitFindings } from '../toolchain/preflight/limits';
import { type Deployment, preflight } from '../toolchain/preflight/preflight';
import { type EnvironmentReport, reportEnvironments } from './check/environments';
import type { Exchange } from './check/run';
import { summarise, summariseFindings } from './check/summary';
import { type ArchiveFlags, variablesOf } from './shared/archive-flags';
import { withArchive } from './shared/with-archive';

export interface CheckOptions extends ArchiveFlags {
  readonly json?: boolean;
  readonly offline?: boolean;
  readonly run?: boolean;
  readonly request?: string;
  readonly defaultModel?: string;
  readonly instanceType?: string;
  readonly networkIsolation?: boolean;
}

interface Report {
  readonly models: readonly { readonly name: string; readonly config: object | null }[];
  readonly environments?: readonly EnvironmentReport[];
  readonly findings: readonly Finding[];
  readonly exchange?: Exchange;
  /** The sections of the report that a person reads, as opposed to `--json`. */
  readonly summary: readonly string[];
}

/** Reports all that is known of an archive, or of one config. The exit code is 1 if that includes an error. */
export async function check(path: string, options: CheckOptions): Promise<void> {
  const {
    models,
    environments = [],
    findings,
    exchange,
    summary,
  } = await reportOn(path, options).catch(
    (error: unknown): Report => ({
      models: [],
      findings:
        error instanceof StorageError
          ? [finding('ARCHIVE_UNREADABLE', {}, error.problem, error.fix)]
          : findingsOf(error),
      summary: [],
    }),
  );
  const listed = findings.map(({ severity, code, file = null, line = null, message, fix }) => ({
    severity,
    code,
    file,
    line,
    message,
    fix,
  }));
  console.log(
    options.json
      ? JSON.stringify({ models, environments, findings: listed, run: exchange }, undefined, 2)
      : [...summary, summariseFindings(findings)].join('\n\n'),
  );
  if (findings.some(isError)) process.exitCode = 1;
}

async function reportOn(path: string, options: CheckOptions): Promise<Report> {
  assertExists(path);
  if (path.endsWith('.pbtxt') && statSync(path).isFile()) return reportOnConfig(path, options);
  const deployment = deploymentOf(options);
  const { variables } = deployment;
  const settings = readSettings(variables);
  return withArchive(path, { variables }, async ({ files, description }) => {
    const { selection, ...verdict } = preflight(description, deployment);
    const { instance, requirements = [] } = deployment;
    // An interpreter that the user named has its own packages, and a model that nothing calls is never installed.
    const used =
      selection &&
      [selection.entry, ...selection.preload].flatMap((model) => [model, ...modelsCalledBy(description, model)]);
    const installed = settings.python ? [] : description.models.filter((model) => !used || used.includes(model));
    const target = { ...settings, hasGpu: Boolean(instance?.gpus) };
    const isOffline = options.offline || verdict.findings.some(isError);
    const { reports: environments, findings } = await reportEnvironments(installed, target, isOffline);
    const known = [
      ...verdict.findings,
      ...findings,
      ...variableLimitFindings(variables, { isMultiModel: settings.multiModel }),
      ...(options.networkIsolation
        ? (used ?? description.models).flatMap((model) => offlineFindings(model, 'network isolation'))
        : []),
      ...(instance ? gpuFindings(instance, description.models, settings, requirements) : []),
    ];
    const mayRun = (options.run || options.request !== undefined) && selection && !known.some(isError);
    const trial = mayRun
      ? await (await import('./check/run.js')).run(files, description, selection, known, { ...options, variables })
      : undefined;
    return {
      models: description.models.map(({ name, source, backend }) => ({
        name,
        config: source.file ? asWritten(join(files.root, source.file)) : { name, backend },
      })),
      environments,
      exchange: trial?.exchange,
      findings: sortFindings(trial?.findings ?? known),
      summary: [
        ...summarise(trial?.description ?? description, selection, deployment, settings, environments),
        ...(trial?.lines ?? []),
      ],
    };
  });
}

function reportOnConfig(path: string, { run, request }: CheckOptions): Report {
  if (run || request !== undefined)
    throw new ServingError('USAGE', "--run needs the model's folder, not only its config");
  const { model, findings } = checkConfigFile(decodeText(readFileSync(path)), path);
  if (!model) return { models: [], findings: sortFindings(findings), summary: [] };
  const description: ArchiveDescription = { top: '', models: [model], findings: [] };
  const summary = summarise(description, { entry: model, listed: [], preload: [] }, deploymentOf({}), readSettings({}));
  return { models: [{ name: model.config.name, config: asWritten(path) }], findings: sortFindings(findings), summary };
}

function asWritten(file: string): object | null {
  try {
    return parseConfigAsWritten(decodeText(readFileSync(file)), file);
  } catch {
    // The config's findings already say why it does not parse.
    return null;
  }
}

/** The shell's variables stand in for the endpoint's. */
function deploymentOf({ defaultModel, instanceType, ...flags }: CheckOptions): Deployment {
  const choice = choiceOfVariables(variablesOf(flags));
  const { requirements, frameworkVersions, compatibleWith, cudaVersion, pythonVersion, resolveAsOf } = readSettings(
    choice.variables,
  );
  const instance = instanceType === undefined ? undefined : instanceNamed(instanceType);
  return {
    ...choice,
    defaultModel: defaultModel === undefined ? choice.defaultModel : { value: defaultModel, source: '--default-model' },
    howToChoose: 'give --default-model here, and defaultModel on the endpoint',
    instance,
    gpu: instance?.gpus
      ? { instance, requirements, frameworkVersions, compatibleWith, cudaVersion, pythonVersion }
      : undefined,
    pythonVersion,
    resolveAsOf,
    compatibleWith,
    requirements,
    frameworkVersions,
  };
}

function instanceNamed(name: string): Instance {
  const facts = INSTANCE_TYPES.get(name);
  if (facts) return { name, ...facts };
  throw new ServingError(
    'USAGE',
    `--instance-type ${quote(name)} is not a known type; ${suggest(name, [...INSTANCE_TYPES.keys()])}`,
  );
}
