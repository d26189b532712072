// Joins each step's inputs to earlier steps' outputs, or to the request, and chooses the tensors of the response.

import { type FindingCode, failWith } from '../../core/base/findings';
import { firstDuplicate, nearMatches, quote, quoteAll, suggest } from '../../core/base/text';
import { conflictOf, describePort, join, type Port, refuse } from './ports';
import type { ReadStep } from './read-step';
import type { PipelineSpec } from './spec';

export interface WiredStep {
  readonly step: ReadStep;
  /** The inputs that are fed. An optional one may not be. */
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
}

export interface Wiring {
  readonly steps: readonly WiredStep[];
  /** The tensors of the request. */
  readonly inputs: readonly Port[];
  /** The tensors of the response, by their names there. */
  readonly outputs: ReadonlyMap<string, Port>;
}

export function wire(steps: readonly ReadStep[], { outputs }: PipelineSpec): Wiring {
  const graph = new Graph(steps);
  for (const step of steps) graph.add(step);
  return { steps: graph.steps, inputs: graph.inputs, outputs: graph.response(outputs) };
}

class Graph {
  readonly steps: WiredStep[] = [];
  readonly inputs: Port[] = [];

  constructor(private readonly all: readonly ReadStep[]) {}

  add(step: ReadStep): void {
    const { spec, inputs } = step;
    const named = spec.inputs ?? {};
    const names = inputs.map(({ name }) => name);
    const unknown = Object.keys(named).find((name) => !names.includes(name));
    if (unknown !== undefined)
      refuse(spec, `inputs has the key ${quote(unknown)}, and the step has no such input`, suggest(unknown, names));

    const previous = this.steps.at(-1);
    const sources = inputs.map(({ name }) =>
      Object.hasOwn(named, name) ? this.referredTo(named[name] as string, step) : this.latest(name),
    );
    const skipping =
      previous && Object.keys(named).length === 0 ? this.skippingInput(previous, inputs, sources) : undefined;
    const open: Port[] = [];
    for (const [index, input] of inputs.entries()) {
      const source = index === skipping ? undefined : sources[index];
      if (source) this.connect(source, input, step);
      // An optional input of the first step is offered to callers, if its type is known.
      else if (!input.isOptional || index === skipping || (!previous && input.datatypes)) open.push(input);
    }
    for (const input of open)
      this.connect(
        previous ? this.byOrder(previous, step, open) : this.addInput(input.name, input.isOptional),
        input,
        step,
      );
    this.steps.push({ step, inputs: inputs.filter(({ source }) => source), outputs: step.outputs() });
  }

  /** With no choice of the user's, the response has the outputs of each step that feeds no other. */
  response(chosen: PipelineSpec['outputs']): Map<string, Port> {
    const feeds = ({ outputs }: WiredStep, takers: readonly (Port | undefined)[]) =>
      outputs.some((port) => takers.includes(port));
    const sources = this.steps.flatMap(({ inputs }) => inputs.map(({ source }) => source));
    const ends = this.steps.filter((each) => !feeds(each, sources));
    const entries = chosen
      ? Object.entries(chosen).map(([name, reference]) => [name, this.outputOf(reference, `outputs.${name}`)] as const)
      : ends.flatMap(({ outputs }) => outputs.map((port) => [port.name, port] as const));

    const fail = (cause: string, fix: string) => failWith('PIPELINE_INVALID', {}, cause, fix);
    const ports = entries.map(([, port]) => port);
    const clash = firstDuplicate([...this.inputs.map(({ name }) => name), ...entries.map(([name]) => name)]);
    if (clash !== undefined) {
      const owners = [
        ...this.inputs.filter(({ name }) => name === clash),
        ...entries.flatMap(([name, port]) => (name === clash ? port : [])),
      ];
      fail(
        `${owners.map((port) => this.label(port)).join(' and ')} would have the same name`,
        `choose the names in outputs, as in { result: ${quote(this.reference(owners.at(-1) as Port))} }`,
      );
    }
    const repeated = ports.find((port, index) => ports.indexOf(port) < index);
    if (repeated) fail(`outputs has ${this.label(repeated)} twice`, 'keep one');
    const idle = ends.find((each) => !feeds(each, ports));
    if (idle)
      refuse(
        idle.step.spec,
        'nothing uses its outputs, so it would never run',
        'add one of them to outputs, or remove the step',
      );
    return new Map(entries);
  }

  /**
   * Finds the one input whose name would take it past the step before, to a tensor that that step's result comes from.
   * Steps that each call their input `x` are meant to run in turn.
   */
  private skippingInput(
    previous: WiredStep,
    inputs: readonly Port[],
    sources: readonly (Port | undefined)[],
  ): number | undefined {
    const upstream = new Set(previous.inputs.map(({ source }) => source));
    for (const port of upstream)
      for (const { source } of this.steps.find(({ outputs }) => outputs.includes(port as Port))?.inputs ?? [])
        upstream.add(source);
    const takesFromPrevious = sources.some((port) => port && previous.outputs.includes(port));
    // An input that no name feeds gets the output of the step before, so that step is not passed over.
    const hasOpenInput = inputs.some(({ isOptional }, index) => !isOptional && !sources[index]);
    const [skipping, ...others] = sources.flatMap((port, index) => (upstream.has(port) ? index : []));
    return takesFromPrevious || hasOpenInput || others.length > 0 ? undefined : skipping;
  }

  private latest(name: string): Port | undefined {
    return [...this.inputs, ...this.steps.flatMap(({ outputs }) => outputs)].findLast((port) => port.name === name);
  }

  /** A name that no step gives is an input of the request, unless it looks like a misspelt one that a step does give. */
  private referredTo(reference: string, { spec }: ReadStep): Port {
    const known = this.latest(reference) ?? this.qualified(reference);
    if (known) return known;
    const given = this.steps.flatMap(({ outputs }) => outputs.map(({ name }) => name));
    const isTypo = nearMatches(reference, given).some(
      (name) => Math.abs(name.length - reference.length) <= 1 && reference.length > 3,
    );
    if (reference.includes('.') || isTypo) return this.outputOf(reference, `step ${quote(spec.name)}`);
    return this.addInput(reference);
  }

  private qualified(reference: string): Port | undefined {
    const outputs = this.steps.flatMap((each) => each.outputs);
    const only = this.steps.find(({ step }) => step.spec.name === reference)?.outputs;
    return outputs.find((port) => this.reference(port) === reference) ?? (only?.length === 1 ? only[0] : undefined);
  }

  private outputOf(reference: string, subject: string): Port {
    const port = this.latest(reference) ?? this.qualified(reference);
    if (port && !this.inputs.includes(port)) return port;
    const isLater = this.all.slice(this.steps.length).some(({ spec }) => reference.startsWith(`${spec.name}.`));
    const choices = this.steps.flatMap(({ outputs }) => outputs.map((each) => this.reference(each)));
    const [near] = nearMatches(
      reference,
      choices.map((each) => each.slice(each.indexOf('.') + 1)),
    );
    return failWith(
      'ENSEMBLE_TENSOR_MISSING',
      {},
      `${subject} names ${quote(reference)}, which no earlier step gives`,
      isLater
        ? 'list the steps in the order in which they run'
        : near
          ? `did you mean ${quote(near)}?`
          : suggest(reference, choices),
    );
  }

  private addInput(name: string, isOptional?: boolean): Port {
    const port = { name, isOptional };
    this.inputs.push(port);
    return port;
  }

  /** Joins the one input that is left to the one output of the step before that is left, or that alone fits it. */
  private byOrder(previous: WiredStep, step: ReadStep, open: readonly Port[]): Port {
    const [input] = open as [Port];
    const free = previous.outputs.filter((port) => !step.inputs.some(({ source }) => source === port));
    const fitting = free.length === 1 ? free : free.filter((port) => !conflictOf(port, input));
    if (open.length === 1 && fitting[0] && fitting.length === 1) return fitting[0];
    const list = (ports: readonly Port[]) =>
      ports.map((port) => `${quote(port.name)} (${describePort(port)})`).join(', ');
    const example = fitting[0] ? this.reference(fitting[0]) : 'STEP.OUTPUT';
    return failWith(
      'ENSEMBLE_TENSOR_MISSING',
      { file: step.spec.path },
      `step ${quote(step.spec.name)} takes ${list(open)}, but step ${quote(previous.step.spec.name)} before it gives ${list(previous.outputs)}`,
      `say where each comes from, as in inputs: { ${quoteAll([input.name])}: ${quote(example)} }. A name that no step gives is an input of the request`,
    );
  }

  private connect(from: Port, to: Port, { spec }: ReadStep): void {
    const conflict = conflictOf(from, to);
    if (!conflict) {
      join(from, to);
      return;
    }
    const code: FindingCode = conflict === 'type' ? 'ENSEMBLE_TYPE_CONFLICT' : 'ENSEMBLE_SHAPE_CONFLICT';
    failWith(
      code,
      { file: spec.path },
      `${this.label(from)} is ${describePort(from)}, but input ${quote(to.name)} of step ${quote(spec.name)} takes ${describePort(to)}`,
      `put a step between them that converts it, or feed it from elsewhere with inputs: { ${quote(to.name)}: NAME }`,
    );
  }

  private ownerOf(port: Port): string | undefined {
    return this.steps.find(({ outputs }) => outputs.includes(port))?.step.spec.name;
  }

  private reference(port: Port): string {
    return `${this.ownerOf(port)}.${port.name}`;
  }

  private label(port: Port): string {
    const owner = this.ownerOf(port);
    if (owner !== undefined) return `output ${quote(port.name)} of step ${quote(owner)}`;
    const taker = this.steps.find(({ inputs }) => inputs.some(({ source }) => source === port))?.step.spec.name;
    return `the request's input ${quote(port.name)}${taker === undefined ? '' : `, for step ${quote(taker)},`}`;
  }
}
