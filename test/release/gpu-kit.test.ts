// Builds the GPU self-test, and runs it with no GPU, no network and no Node.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { folder, ROOT } from '../support/files';
import { WITH_TENSORFLOW, WITH_TORCH } from '../support/frameworks';
import { output, run } from '../support/processes';

const BUILD = ['python3', join(ROOT, 'gpu-kit/build.py')];

describe.runIf(process.platform === 'linux' && process.arch === 'x64')(
  'the GPU self-test',
  { timeout: 600_000 },
  () => {
    const kit = join(folder(), 'kit.pyz');
    const pythonOf = ({ SMSERVE_PYTHON }: typeof WITH_TORCH) => join(SMSERVE_PYTHON, 'bin/python');
    const runKit = (env = {}) =>
      run([pythonOf(WITH_TORCH), kit], { env: { PATH: '', CUDA_VISIBLE_DEVICES: '', ...env } });
    const stepsThat = (outcome: string, report: string) =>
      report.split('\n').flatMap((line) => (line.startsWith(outcome) ? line.slice(6, 24).trim() : []));

    beforeAll(async () => {
      await output([...BUILD, '--output', kit]);
    }, 600_000);

    test('is under 60 MB, runs every step on the CPU, and says so', async () => {
      expect(statSync(kit).size).toBeLessThan(60e6);
      const { code, stdout, stderr } = await runKit();
      expect([code, stderr, stepsThat('FAIL', stdout)]).toEqual([0, '', []]);
      expect(stepsThat('skip', stdout)).toEqual(['TensorFlow', 'DALI', 'TensorRT']);
      expect(stdout).toMatch(/torch finds NO GPU.*10 passed, 0 failed and 3 skipped, on the CPU/s);
    });

    test('reports a step that fails, with the log, and goes on', async () => {
      const broken = folder({ 'sitecustomize.py': 'import os, sys\nif "smserve_main" in sys.argv[0]: os._exit(7)' });
      const { code, stdout } = await runKit({ PYTHONPATH: broken });
      expect([code, stepsThat('pass', stdout)]).toEqual([1, ['nvidia-smi', 'ONNX']]);
      expect(stdout).toMatch(/^FAIL {2}TorchScript.*exited with code 7.*\n +\| \{"/m);
    });

    test('names what the Python lacks', async () => {
      expect(await run([pythonOf(WITH_TENSORFLOW), kit])).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('lacks torch'),
      });
    });

    test('is not built with a Node that could not travel', async () => {
      expect((await run([...BUILD, '--node', __filename])).stderr).toContain('is not a program for Linux on x86-64');
    });
  },
);
