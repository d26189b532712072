// The release command, in a repository of its own. No test passes --publish.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { ROOT, write } from '../support/files';
import { output, run } from '../support/processes';
import { committedCopy, WITHOUT_NPM_SETTINGS as env } from '../support/working-tree';

const { version: current } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

let cwd: string;
beforeAll(async () => {
  cwd = await committedCopy();
});

const release = (...args: string[]) => run(['npm', 'run', '--silent', 'release', '--', ...args], { cwd, env });
const git = (...args: string[]) => output(['git', ...args], { cwd });

test.each([
  [[], 'Usage:'],
  [['major', '--publsh'], 'Usage:'],
  [[current], `${current} is not later than ${current}`],
])('it refuses %j', async (args, message) => {
  expect(await release(...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
});

test('it refuses changes that are not committed', async () => {
  write(cwd, { 'notes.txt': '' });
  const result = await release('major');
  rmSync(join(cwd, 'notes.txt'));
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('commit them first') });
});

test('a breaking change needs a version that announces it, and the release then starts a new baseline', async () => {
  const accepted = join(cwd, 'api/accepted-breaks.txt');
  write(cwd, { 'api/accepted-breaks.txt': `${existsSync(accepted) ? readFileSync(accepted) : ''}\nremoved:Example\n` });
  await git('add', '.');
  await git('commit', '-qm', 'Accept a break');
  expect(await release('patch')).toMatchObject({ code: 1, stderr: expect.stringContaining('would not announce') });

  const version = `${Number.parseInt(current, 10) + 1}.0.0`;
  const result = await release('major', '--skip-tests');
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('Nothing was published') });
  expect([await git('status', '--porcelain'), await git('describe')]).toEqual(['', `v${version}`]);
  for (const file of ['package.json', 'package-lock.json', 'api/released.jsii'])
    expect(JSON.parse(await git('show', `HEAD:${file}`)).version).toBe(version);
  expect(existsSync(accepted)).toBe(false);
  expect(existsSync(join(cwd, `dist/cdk_sagemaker_serving-${version}-py3-none-any.whl`))).toBe(true);
  const tarball = `dist/cdk-sagemaker-serving-${version}.tgz`;
  expect(JSON.parse(await output(['tar', '-xzOf', tarball, 'package/.jsii'], { cwd })).version).toBe(version);
  expect(await output([process.execPath, 'scripts/check-api.mjs'], { cwd })).toContain('is compatible');
}, 900_000);
