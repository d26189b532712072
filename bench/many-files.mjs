// Measures the CPU time that many small files cost, beside tar's: node bench/many-files.mjs [FILES]
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const SMSERVE = fileURLToPath(new URL('../dist/smserve/smserve.js', import.meta.url));
const PACKER = fileURLToPath(new URL('../dist/toolchain/packing/child.js', import.meta.url));
const MODEL = {
  'm/config.pbtxt': `backend: "python"
input { name: "x" data_type: TYPE_FP32 dims: [1] }
output { name: "y" data_type: TYPE_FP32 dims: [1] }`,
  'm/1/model.py': 'class TritonPythonModel:\n    def execute(self, requests):\n        return []\n',
};

const count = Number(process.argv[2] ?? 50_000);
const cwd = mkdtempSync(join(tmpdir(), 'smserve-bench-'));

/**
 * Prints the user and system time of a command and its children, as the shell counts them.
 * @param {string} label
 * @param {string[]} command
 * @param {string} [input]
 * @returns {void}
 */
function measure(label, command, input) {
  const env = { ...process.env, SMSERVE_CACHE_DIR: join(cwd, 'cache') };
  const script = ['-c', '"$@" >/dev/null && times', 'bash', ...command];
  const times = execFileSync('bash', script, { cwd, env, input, encoding: 'utf8', stdio: 'pipe' });
  const seconds = [...times.matchAll(/(\d+)m([\d.]+)s/g)].reduce(
    (sum, [, m, s]) => sum + 60 * Number(m) + Number(s),
    0,
  );
  console.log(`${label}: ${seconds.toFixed(1)} s`);
}

try {
  for (const perFolder of [count, 10]) {
    console.log(`${count} files, ${perFolder} to a folder`);
    const data = Array.from({ length: count }, (_, n) => [`m/1/data/${Math.floor(n / perFolder)}/${n}.txt`, `${n}\n`]);
    for (const [path = '', content = ''] of [...Object.entries(MODEL), ...data]) {
      mkdirSync(dirname(join(cwd, 'model', path)), { recursive: true });
      writeFileSync(join(cwd, 'model', path), content);
    }
    measure('  tar czf', ['tar', 'czf', 'model.tar.gz', '-C', 'model', 'm']);
    measure('  tar xzf, and rm', ['sh', '-c', 'tar xzf model.tar.gz && rm -r m']);
    for (const source of ['model', 'model.tar.gz']) {
      const job = JSON.stringify({ requests: [{ path: join(cwd, source) }], directory: join(cwd, 'out') });
      measure(`  pack ${source}`, [process.execPath, SMSERVE, 'pack', source, '-o', 'packed.tar.gz']);
      measure(`  check ${source}`, [process.execPath, SMSERVE, 'check', source, '--offline']);
      measure(`  synthesis of ${source}`, [process.execPath, PACKER], job);
      for (const name of ['out', 'cache']) rmSync(join(cwd, name), { recursive: true });
    }
    rmSync(join(cwd, 'model'), { recursive: true });
  }
} finally {
  rmSync(cwd, { recursive: true, force: true });
}
