import { readModelCode } from '../../model/calls';
import type { TensorFormat } from '../../model/format';
import { inspectVersions } from '../../model/inspect-versions';
import { JAVASCRIPT_CALLS } from './calls';
import { IMPORTABLE } from './packages';

/** A step that the user has written in TypeScript or JavaScript. */
export const javascript = {
  takes: 'tensors',
  backend: 'javascript',
  aliases: ['typescript'],
  adapter: { runsIn: 'node', packages: ['jiti'] },
  platforms: [],
  modelFiles: ['model.ts', 'model.mts', 'model.js', 'model.mjs', 'model.cjs'],
  parameters: 'any',
  optionalFields: [],
  gpu: 'never',
  isEngine: false,
  runsCode: true,
  awsContainer: undefined,
  imageBackend: { name: 'steps' },
  sampleInput: 'values',
  readCode(files, model, scope) {
    const code = readModelCode(files, model, scope, JAVASCRIPT_CALLS);
    return { ...code, packages: IMPORTABLE.filter(code.hasString) };
  },
  inspect: inspectVersions,
} as const satisfies TensorFormat;
