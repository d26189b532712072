// Times the packing of a large model, as synthesis does it: node bench/packing.mjs [GIB]
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { appendFileSync, mkdirSync, mkdtempSync, rmSync, utimesSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const CHUNK_BYTES = 2 ** 26;
const PACKER = fileURLToPath(new URL('../dist/toolchain/packing/child.js', import.meta.url));
const REPORT_MEMORY = 'data:text/javascript,process.on("exit",()=>console.log("\\n"+process.resourceUsage().maxRSS))';

const scratch = mkdtempSync(join(tmpdir(), 'smserve-bench-'));
const weights = join(scratch, 'model', 'model.onnx');

/**
 * @param {string} label
 * @param {string} output
 * @returns {void}
 */
function measure(label, output) {
  const started = performance.now();
  const printed = execFileSync(process.execPath, ['--import', REPORT_MEMORY, PACKER], {
    input: JSON.stringify({ requests: [{ path: join(scratch, 'model') }], directory: join(scratch, output) }),
    env: { ...process.env, SMSERVE_CACHE_DIR: join(scratch, 'cache') },
    encoding: 'utf8',
  });
  const [outcome = '', peakKib] = printed.trim().split('\n');
  if (!JSON.parse(outcome)[0].staged) throw new Error(outcome);
  console.log(
    `${label}: ${((performance.now() - started) / 1000).toFixed(1)} s, peak ${Math.round(Number(peakKib) / 1024)} MB`,
  );
}

try {
  mkdirSync(join(scratch, 'model'));
  // Random bytes do not compress, which is the slowest case.
  for (let left = Number(process.argv[2] ?? 5) * 2 ** 30; left > 0; left -= CHUNK_BYTES)
    appendFileSync(weights, randomBytes(CHUNK_BYTES));
  measure('first synthesis', 'out');
  measure('unchanged', 'out');
  measure('unchanged, with a new cdk.out', 'other');
  utimesSync(weights, new Date(), new Date());
  measure('touched, same content', 'out');
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
