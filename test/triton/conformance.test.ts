import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { decodeText } from '../../core/base/text';
import { parseConfigAsWritten } from '../../core/config/parse';
import { CONFIG_CORPUS, OLD_PYTHON, ROOT } from '../support/files';
import { run, smserve } from '../support/processes';

const SUITES = join(ROOT, 'test/conformance');
const suites = readdirSync(SUITES).filter((name) => existsSync(join(SUITES, name, 'cases.json')));

async function replay(suite: string, env = {}) {
  const server = smserve()
    .map((word) => `'${word}'`)
    .join(' ');
  const { stdout } = await run(['python3', join(SUITES, 'run.py'), '--server', server, join(SUITES, suite)], { env });
  const count = readFileSync(join(SUITES, suite, 'cases.json'), 'utf8').match(/"expect":/g).length;
  expect(stdout).toBe(`${count} passed, 0 failed`);
}

test.each(suites)("a real Triton's recorded responses: %s", (suite) => replay(suite));

describe.runIf(existsSync(OLD_PYTHON))('on Python 3.8 with NumPy 1', () => {
  test.each(['bls', 'datatypes', 'python-context', 'python-errors', 'sequence', 'stream'])('%s', (suite) =>
    replay(suite, { SMSERVE_PYTHON: join(OLD_PYTHON, 'bin/python') }),
  );
});

test.runIf(existsSync(CONFIG_CORPUS))('real configs parse as they do in protobuf itself', () => {
  const files = readdirSync(CONFIG_CORPUS).filter((name) => name.endsWith('.pbtxt'));
  expect(files.length).toBeGreaterThan(0);
  for (const file of files) {
    const expected = JSON.parse(readFileSync(join(CONFIG_CORPUS, file.replace(/pbtxt$/, 'json')), 'utf8'));
    expect
      .soft(parseConfigAsWritten(decodeText(readFileSync(join(CONFIG_CORPUS, file))), file), file)
      .toEqual(expected);
  }
});
