import { basename } from 'node:path';
import type * as Jiti from 'jiti';
import { ServingError } from '../../core/base/errors';
import * as stepApi from '../step';
import type { Backend } from './backend';
import { requirePackage } from './packages';
import { loadUserStep } from './step-model';

/** Runs a user's `model.ts` or `model.js`, in either module system. Types are removed, not checked. */
export const loadJavascript: Backend = async (spec) => {
  const { createJiti } = requirePackage<typeof Jiti>(spec, 'jiti');
  const loader = createJiti(spec.file, {
    fsCache: false,
    alias: spec.packages,
    virtualModules: { 'cdk-sagemaker-serving/step': stepApi },
  });
  const step = await loader.import<Partial<stepApi.Step<unknown>> | undefined>(spec.file, { default: true });
  if (typeof step?.run !== 'function') {
    throw new ServingError(
      'LOAD_FAILED',
      `${basename(spec.file)} exports no step; end it with export default defineStep({ run(request) { ... } })`,
    );
  }
  return loadUserStep(step as stepApi.Step<unknown>, spec);
};
