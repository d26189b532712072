import { createHash } from 'node:crypto';
import { cpSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Construct } from 'constructs';
import { PLAN_FILE, type SmokePlan } from '../../toolchain/deployment/smoke-plan';
import { builtDirectory, stageOf } from '../common/directories';
import { writeInAssembly } from '../common/staged-copy';

/** Stages the function's code with the smoke test's plan beside it, because a template has no room for the requests. */
export function stageFunctionCode(
  scope: Construct,
  plan: SmokePlan | undefined,
): { directory: string; planHash: string } {
  const planText = JSON.stringify(plan ?? {});
  const planHash = createHash('sha256').update(planText).digest('hex').slice(0, 16);
  // The CDK caches a folder's hash by its path, so different contents need different paths.
  const directory = resolve(stageOf(scope).assetOutdir, `smserve-function.${planHash}`);
  writeInAssembly(scope, directory, () => {
    cpSync(builtDirectory('deploy-function'), directory, { recursive: true });
    writeFileSync(join(directory, PLAN_FILE), planText);
  });
  return { directory, planHash };
}
