// Fails if the built API breaks the released one, as jsii-diff judges it. An argument names another assembly to check.
import { cpSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ACCEPTED_BREAKS, BASELINE } from './api/baseline.mjs';
import { ASSEMBLY, createJsiiProject, runJsiiTool } from './support/jsii.mjs';
import { main, ScriptError, withTemporaryFolder } from './support/run.mjs';

await main(() =>
  withTemporaryFolder(async (scratch) => {
    // jsii-diff follows a type into aws-cdk-lib only from a package's folder, and not from an assembly alone.
    for (const [name, assembly] of Object.entries({ released: BASELINE, built: process.argv[2] ?? ASSEMBLY })) {
      createJsiiProject(join(scratch, name));
      cpSync(assembly, join(scratch, name, ASSEMBLY));
    }
    const flags = ['--error-on=all', '--keys', `--ignore-file=${resolve(ACCEPTED_BREAKS)}`];
    await runJsiiTool('jsii-diff', ['released', 'built', ...flags], scratch).catch((cause) => {
      const advice = `To break it on purpose, add the key in brackets to ${ACCEPTED_BREAKS}.`;
      throw new ScriptError(`jsii-diff could not confirm that the released API still holds. ${advice}`, { cause });
    });
    console.log(`The API is compatible with ${BASELINE}`);
  }),
);
