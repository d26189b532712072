// Turns a pipeline into an archive in Triton's layout, which is then checked and packed as any other is.

import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { DescribeOptions } from '../../core/archive/describe';
import { type Finding, failWith, finding } from '../../core/base/findings';
import { firstDuplicate, quote } from '../../core/base/text';
import { CONFIG_FILE } from '../../core/triton/describe-model';
import { readImage, readPooling, readTokenizer, readTopK } from './built-in-steps';
import { ASSUMED_DATATYPE, ensembleConfig, stepConfig, usedOutputs } from './configs';
import { atSource, type Links, relocating, writeLinks } from './links';
import { readModel } from './model-step';
import { describePort, type Port, refuse } from './ports';
import type { ReadStep } from './read-step';
import { readScript } from './script-step';
import { PIPELINE_NAME, type PipelineSpec, type StepSpec } from './spec';
import { type Wiring, wire } from './wiring';

export interface AssembledPipeline {
  readonly directory: string;
  /** The user's files and folders that it is made from. */
  readonly sources: readonly string[];
  /** The files that were written for it, by their paths in the archive. */
  readonly texts: Readonly<Record<string, string>>;
  readonly findings: readonly Finding[];
  /** Gives a finding about the archive the path of the user's own file. */
  locate(found: Finding): Finding;
}

const READERS = {
  script: readScript,
  tokenizer: readTokenizer,
  image: readImage,
  pooling: readPooling,
  topK: readTopK,
};

/** Writes the archive into `scratch`, which must be an empty folder. */
export async function assemblePipeline(
  spec: PipelineSpec,
  scratch: string,
  options: DescribeOptions,
): Promise<AssembledPipeline> {
  const { compatibleWith, requirements } = options;
  const steps: ReadStep[] = [];
  for (const each of spec.steps) steps.push(await readStep(each, scratch, { compatibleWith, requirements }));
  assertNamesDiffer(steps);
  const typed = steps.find(
    (step) => step.spec.contentType !== undefined && step.parameters?.content_type === undefined,
  );
  if (typed)
    refuse(typed.spec, 'contentType has no effect, because this model takes tensors and not bodies', 'remove it');
  const wiring = wire(steps, spec);
  for (const each of wiring.steps) each.step.settle?.(usedOutputs(each, wiring));

  const links: Links = Object.assign({}, ...steps.map((step) => step.links));
  const texts: Record<string, string> = Object.assign({}, ...steps.map((step) => step.texts));
  texts[`${PIPELINE_NAME}/${CONFIG_FILE}`] = ensembleConfig(wiring);
  for (const each of wiring.steps)
    if (each.step.config) texts[`${each.step.modelName}/${CONFIG_FILE}`] = stepConfig(each, wiring);
  const directory = join(scratch, PIPELINE_NAME);
  writeLinks(links, directory);
  for (const [path, text] of Object.entries(texts)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), text);
  }

  const locate = (found: Finding): Finding => {
    const { spec: own } = steps.find(({ modelName }) => `${found.file}/`.startsWith(`${modelName}/`)) ?? {};
    const located = atSource(found, links);
    if (located && !located.file?.startsWith(scratch)) return located;
    return {
      ...found,
      file: own?.path,
      line: undefined,
      message: own ? `step ${quote(own.name)}: ${found.message}` : found.message,
    };
  };
  const paths = [...spec.steps.flatMap(({ path }) => path ?? []), ...Object.values(links)];
  const isWhole = (path: string) =>
    Object.values(links).includes(path) || !Object.values(links).some((each) => each.startsWith(`${path}/`));
  const sources = [...new Set(paths)].filter((path) => !path.startsWith(scratch) && isWhole(path));
  return {
    directory,
    sources,
    texts,
    locate,
    findings: [...steps.flatMap((step) => step.findings ?? []), ...notesOn(wiring)],
  };
}

function readStep(spec: StepSpec, scratch: string, options: DescribeOptions): Promise<ReadStep> {
  const { kind, path, name } = spec;
  if (path !== undefined && !existsSync(path))
    failWith(
      'FILE_MISSING',
      { file: path },
      `step ${quote(name)}: this does not exist`,
      'give a path relative to the working directory',
    );
  return relocating(
    (found) => atSource(found, { '': path ?? '' }) ?? found,
    () => (kind === 'model' ? readModel(spec, scratch, options) : READERS[kind](spec)),
  );
}

/** A model that brings a config may bring a name too, and other models that it calls. */
function assertNamesDiffer(steps: readonly ReadStep[]): void {
  const namesOf = ({ modelName, links = {} }: ReadStep) =>
    new Set([modelName, ...Object.keys(links).map((path) => path.replace(/\/.*/s, ''))]);
  const clash = firstDuplicate([PIPELINE_NAME, ...steps.flatMap((step) => [...namesOf(step)])]);
  if (clash === undefined) return;
  const owners = steps.filter((step) => namesOf(step).has(clash)).map(({ spec }) => `step ${quote(spec.name)}`);
  const all = clash === PIPELINE_NAME ? [...owners, 'the pipeline itself'] : owners;
  failWith(
    'PIPELINE_INVALID',
    {},
    `${all.join(' and ')} each have a model called ${quote(clash)}`,
    'rename one, and remove any name from its config.pbtxt',
  );
}

function* notesOn({ steps, inputs, outputs }: Wiring): Generator<Finding> {
  for (const port of inputs.filter(({ datatypes }) => !datatypes)) {
    const { step, inputs: own } = steps.find((each) => each.inputs.some(({ source }) => source === port)) ?? {};
    const name = own?.find(({ source }) => source === port)?.name ?? '';
    yield finding(
      'TENSOR_ASSUMED',
      { file: step?.spec.path },
      `nothing tells the type of the request's input ${quote(port.name)}, so it is taken as ${ASSUMED_DATATYPE}`,
      `give step ${quote(step?.spec.name ?? '')} inputTypes: { ${quote(name)}: '${ASSUMED_DATATYPE}' }, or 'BYTES' for text`,
    );
  }
  const list = (ports: Iterable<readonly [string, Port]>) =>
    [...ports]
      .map(
        ([name, { datatypes, shape }]) =>
          `${name} (${describePort({ name, shape, datatypes: datatypes?.slice(0, 1) })})`,
      )
      .join(', ');
  const route = steps.map(({ step }) => step.spec.name).join(', ');
  const message = `the pipeline takes ${list(inputs.map((port) => [port.name, port]))}, runs ${route}, and gives ${list(outputs)}`;
  yield finding('PIPELINE_WIRED', {}, message, 'nothing to do');
}
