// The steps that the runtime has built in. Each adapts its types and sizes to its neighbours.

import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { decodeText, plural, quote } from '../../core/base/text';
import { imageStep } from '../../core/formats/image-step';
import { isChannelCount } from '../../core/formats/image-step/settings';
import { poolingStep } from '../../core/formats/pooling-step';
import { POOLING_TENSORS } from '../../core/formats/pooling-step/settings';
import { tokenizerStep } from '../../core/formats/tokenizer-step';
import { TOKENIZER_OUTPUTS } from '../../core/formats/tokenizer-step/settings';
import { topKStep } from '../../core/formats/top-k-step';
import { DEFAULT_K, LABELS_FILE } from '../../core/formats/top-k-step/settings';
import { describePort, FLOATS, INTEGERS, type Port, refuse } from './ports';
import { DEFAULT_BATCH_SIZE, type ReadStep } from './read-step';
import type { StepSpec } from './spec';

const TEXT = ['BYTES'];

function common(spec: StepSpec, { backend }: { backend: string }) {
  // Their work grows no faster than their input, so they take a request whole.
  return {
    spec,
    modelName: spec.name,
    config: { backend },
    parameters: spec.parameters,
    batchSize: 0,
    keepsRowsApart: true,
  };
}

export function readTokenizer(spec: StepSpec): ReadStep {
  const { path = '', name } = spec;
  const [fileName] = tokenizerStep.modelFiles;
  const file = statSync(path).isDirectory() ? join(path, fileName) : path;
  if (!statSync(file, { throwIfNoEntry: false }))
    refuse(
      spec,
      `this folder has no ${fileName}`,
      'write one with AutoTokenizer.from_pretrained(FOLDER).save_pretrained(FOLDER)',
    );
  return {
    ...common(spec, tokenizerStep),
    // The texts have no declared shape, because each row may be one text or a pair.
    inputs: ['text', ...(spec.inputs?.text_pair === undefined ? [] : ['text_pair'])].map((each) => ({
      name: each,
      datatypes: TEXT,
    })),
    outputs: () => TOKENIZER_OUTPUTS.map((each) => ({ name: each, datatypes: ['INT64', 'INT32'], shape: [-1, -1] })),
    settle(outputs) {
      const length = Math.max(...outputs.map(({ shape }) => shape?.[1] ?? -1));
      for (const output of outputs) output.shape = [-1, length];
    },
    links: { [`${name}/1/${fileName}`]: file },
  };
}

export function readImage(spec: StepSpec): ReadStep {
  const isScaled = ['scale', 'mean', 'std'].some((key) => spec.parameters?.[key] !== undefined);
  const pixels: Port = { name: 'pixels', datatypes: isScaled ? ['FP32'] : ['FP32', 'UINT8'], shape: [-1, -1, -1, -1] };
  return {
    ...common(spec, imageStep),
    batchSize: DEFAULT_BATCH_SIZE,
    inputs: [{ name: 'image', datatypes: TEXT, shape: [-1] }],
    outputs: () => [pixels],
    settle() {
      const [, ...sizes] = pixels.shape ?? [];
      const channelsLast = isChannelCount(sizes[2]) && !isChannelCount(sizes[0]);
      const [channels = -1, ...taken] = channelsLast ? [sizes[2], sizes[0], sizes[1]] : sizes;
      const area = taken.map((size = -1, axis) => {
        const side = axis === 0 ? 'height' : 'width';
        const given = spec.size?.[side] ?? size;
        if (given === -1) refuse(spec, 'no later step fixes the size of the image', 'give width and height');
        if (size !== -1 && given !== size)
          refuse(
            spec,
            `its ${side} is ${given}, but the next step takes ${describePort(pixels)}`,
            'leave the size out',
          );
        return given;
      });
      const depth = channels === -1 ? 3 : channels;
      pixels.shape = channelsLast ? [-1, ...area, depth] : [-1, depth, ...area];
    },
  };
}

export function readPooling(spec: StepSpec): ReadStep {
  const tokens: Port = { name: POOLING_TENSORS.tokens, datatypes: FLOATS, shape: [-1, -1, -1] };
  const mask: Port = { name: POOLING_TENSORS.mask, datatypes: [...INTEGERS, ...FLOATS, 'BOOL'], shape: [-1, -1] };
  return {
    ...common(spec, poolingStep),
    inputs: spec.parameters?.mode === 'cls' ? [tokens] : [tokens, mask],
    outputs: () => [
      { name: POOLING_TENSORS.embedding, datatypes: ['FP32'], shape: [-1, tokens.source?.shape?.[2] ?? -1] },
    ],
  };
}

export function readTopK(spec: StepSpec): ReadStep {
  const { name, path, parameters = {} } = spec;
  const [k, acrossRows] = [Number(parameters.k ?? DEFAULT_K), parameters.across_rows === true];
  const labels = path === undefined ? undefined : readLabels(spec, path);
  const hasLabelInput = spec.inputs?.labels !== undefined;
  if (labels && hasLabelInput) refuse(spec, 'it has labels from both a file and an input', 'keep one');
  const scores: Port = { name: 'scores', datatypes: FLOATS, shape: acrossRows ? [-1] : [-1, -1] };
  return {
    ...common(spec, topKStep),
    keepsRowsApart: !acrossRows && !hasLabelInput,
    inputs: [scores, ...(hasLabelInput ? [{ name: 'labels', datatypes: TEXT, shape: [-1] }] : [])],
    outputs() {
      const classes = acrossRows ? -1 : (scores.source?.shape?.[1] ?? -1);
      const source = `the scores in ${quote(scores.source?.name ?? '')}`;
      if (classes === 1)
        refuse(spec, `${source} are one for each row, so there is nothing to rank`, 'to rank the rows, set acrossRows');
      if (labels && classes !== -1 && labels.length !== classes)
        refuse(
          spec,
          `it has ${plural(labels.length, 'label')}, but ${source} are for ${classes} classes`,
          'give one label for each',
        );
      const shape = acrossRows ? [-1] : [-1, classes === -1 ? -1 : Math.min(k, classes)];
      const types = { ...((labels || hasLabelInput) && { labels: 'BYTES' }), scores: 'FP32', indices: 'INT64' };
      return Object.entries(types).map(([each, datatype]) => ({ name: each, datatypes: [datatype], shape }));
    },
    texts: labels && { [`${name}/1/${LABELS_FILE}`]: JSON.stringify(labels) },
  };
}

/** Reads a label on each line, or from JSON a list, an object keyed by index, or a config's `id2label`. */
function readLabels(spec: StepSpec, path: string): string[] {
  const file = statSync(path).isDirectory() ? join(path, 'config.json') : path;
  const text = decodeText(readFileSync(file));
  const fix = 'give a list of names, a config.json with id2label, or a text file with a name on each line';
  if (!text.trim()) refuse(spec, 'its file of labels is empty', fix);
  if (!file.toLowerCase().endsWith('.json'))
    return text
      .trimEnd()
      .split(/\r\n?|\n/)
      .map((line) => line.trim());
  let content: Record<string, unknown> | null;
  try {
    content = JSON.parse(text);
  } catch {
    return refuse(spec, 'the labels are not JSON', fix);
  }
  const entries = Object.entries(content?.id2label ?? content ?? {});
  // The index of ImageNet's classes has a WordNet id before each name.
  const names = entries.map(([, value]) => (Array.isArray(value) ? value.at(-1) : value));
  if (entries.length === 0 || entries.some(([key], index) => key !== String(index) || typeof names[index] !== 'string'))
    refuse(spec, 'the file has no name for each index from 0 up', fix);
  return names as string[];
}
