// Follows docs/tutorial.md block by block, in a project that the real `cdk init` makes.
import { chmodSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { cdkAgainst, FOR_MOTO, startMotoWithLambda } from '../support/aws';
import { folder, ROOT, write } from '../support/files';
import { output, Program } from '../support/processes';
import { packed, WITHOUT_NPM_SETTINGS } from '../support/working-tree';

const BLOCKS = [...readFileSync(join(ROOT, 'docs/tutorial.md'), 'utf8').matchAll(/^```(\w+)\n(.*?)^```/gms)];

/** It has no image, and agrees to build and push any. test/e2e/deploy.test.ts builds one for real. */
const DOCKER = '#!/bin/sh\n[ "$1" != inspect ]\n';

/** The packages that the endpoint provides to a step, none of which the app has installed. */
const STEP_WITH_IMPORTS = `import { defineStep } from 'cdk-sagemaker-serving/step';
import { InferenceSession } from 'onnxruntime-node';
import sharp from 'sharp';
import { Tokenizer } from 'tokenizers';
export default defineStep({ load: () => [sharp, Tokenizer, InferenceSession], run: () => ({}) });
`;

test('the tutorial works as it is written', { timeout: 1200_000 }, async () => {
  const parent = folder();
  const cwd = join(parent, 'likeness');
  const tarball = await packed();
  let env = {
    ...WITHOUT_NPM_SETTINGS,
    CDK_NOTICES: 'false',
    CI: undefined,
    PATH: [join(ROOT, 'node_modules/.bin'), process.env.PATH].join(delimiter),
  };
  let [local, url, printed] = [undefined as Program, '', ''];
  let moto: Program;
  const shell = (command: string, where = cwd) => output(['sh', '-ec', command], { cwd: where, env });

  async function runBlock(text: string) {
    if (text.startsWith('mkdir')) {
      // The CDK's command is the one that the other tests use, and not whichever is newest.
      await shell(text.replace('npx aws-cdk', 'cdk').replace(/git\+file:\S+/, tarball), parent);
      write(cwd, { 'other/1/model.ts': STEP_WITH_IMPORTS, docker: DOCKER });
      chmodSync(join(cwd, 'docker'), 0o755);
    } else if (text.includes('--watch')) {
      local = new Program([...text.trim().split(' '), '--port', '0'], { cwd, env, ownGroup: true });
      [, url] = await local.waitFor(/^Listening on (\S+)/m);
    } else if (text.includes('cdk deploy')) {
      const started = await startMotoWithLambda({ AWS_ENDPOINT_URL_SAGEMAKER_RUNTIME: url });
      moto = started.moto;
      env = { ...env, ...(await cdkAgainst(started.url, cwd)).env, AWS_ENDPOINT_URL_SAGEMAKER_RUNTIME: url };
      const unattended = text
        .replace('deploy', `deploy --require-approval never ${FOR_MOTO.join(' ')}`)
        .replace('destroy', 'destroy --force');
      printed = await shell(unattended);
    } else printed = await shell(`${text.trim().replace('--local', `--endpoint-url ${url}`)} 2>&1`);
  }

  for (const [, language, text] of BLOCKS) {
    const [, path, content] = /^\/\/ (\S+)\n(.*)/s.exec(text) ?? [];
    if (language === 'sh') await runBlock(text);
    if (language === 'json') expect(JSON.parse(printed)).toEqual(JSON.parse(text));
    if (language === 'ts') write(cwd, { [path]: content });
    if (language === 'diff') {
      const [[, removed, added], before, from] = [
        /^-(.*)\n\+(.*)\n$/.exec(content),
        readFileSync(join(cwd, path), 'utf8'),
        local.lines.length,
      ];
      expect(before).toContain(removed);
      write(cwd, { [path]: before.replace(removed, added) });
      await vi.waitFor(() => expect(local.lines.slice(from).join('\n')).toContain('reloaded'), 120_000);
    }
    if (text.includes('npm test'))
      expect(printed).toMatch(text.includes('--ci') ? /Snapshots: +1 passed/ : /1 snapshot written/);
  }
  expect(printed).toContain('{"alike":[true,');
  expect(moto.lines.filter((line) => line.startsWith('likeness'))).toEqual(['likeness: passed']);
});
