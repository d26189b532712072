import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { systemCode } from '../../core/base/errors';
import { describeExit, spawnTethered } from '../../runtime/base/spawn';

/**
 * Starts the `moto_server` on the PATH, which ends when this process does. It resolves with its address, or with undefined
 * if there is none to start.
 */
export function startMoto(port: number): Promise<string | undefined> {
  const child = spawnTethered(['moto_server', '-H', '127.0.0.1', '-p', String(port)], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  return new Promise((resolve, reject) => {
    let lastLine = '';
    // It logs every request, so its output is read for as long as it runs.
    createInterface({ input: child.stderr as Readable }).on('line', (line) => {
      lastLine = line.trim() || lastLine;
      const [, url] = /Running on (http:\/\/127\.0\.0\.1:\d+)/.exec(line) ?? [];
      if (url) resolve(url);
    });
    child.on('error', (error) => (systemCode(error) === 'ENOENT' ? resolve(undefined) : reject(error)));
    child.on('close', (code, signal) => reject(new Error(`it ${describeExit(code, signal)}: ${lastLine}`)));
  });
}
