import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { folder, onCleanup } from './files';
import { output } from './processes';

/** A real wheel of one module, which holds `VALUE`. */
export async function wheel(
  name: string,
  version: string,
  value: number,
  requires = '',
  innerTag = 'py3-none-any',
): Promise<[file: string, content: Buffer]> {
  const [file, info] = [`${name}-${version}-py3-none-any.whl`, `${name}-${version}.dist-info`];
  const cwd = folder({
    [`${name}.py`]: `VALUE = ${value}`,
    [`${info}/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}\n${requires && `Requires-Dist: ${requires}\n`}`,
    [`${info}/WHEEL`]: `Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: ${innerTag}\n`,
    [`${info}/RECORD`]: '',
  });
  await output(['python3', '-m', 'zipfile', '-c', file, `${name}.py`, info], { cwd });
  return [file, readFileSync(join(cwd, file))];
}

export const INDEX_CREDENTIALS = 'builder:s3cret:/@ $x';

/** A private index on loopback that asks for a password. It holds its wheels back until `gate` resolves. */
export async function privateIndex(wheels: [file: string, content: Buffer][], gate?: Promise<unknown>) {
  const downloads: string[] = [];
  const server = createServer(async ({ url, headers }, response) => {
    const last = url.split('/').filter(Boolean).at(-1);
    const [, content] = wheels.find(([file]) => file === last) ?? [];
    const links = wheels
      .filter(([file]) => file.startsWith(`${last}-`))
      .map(([file]) => `<a href="/${file}">${file}</a>`);
    if (headers.authorization !== `Basic ${btoa(INDEX_CREDENTIALS)}`) return response.writeHead(401).end();
    if (!content)
      return response.writeHead(links.length > 0 ? 200 : 404, { 'content-type': 'text/html' }).end(links.join(''));
    downloads.push(last);
    await gate;
    response.end(content);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onCleanup(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/simple`, downloads };
}

/** A PyTorch toolkit script that answers with a Python expression. */
export function answering(expression: string, imports = '') {
  return {
    'code/inference.py': `${imports}\ndef model_fn(model_dir): pass\ndef transform_fn(model, body, content_type, accept): return [${expression}]`,
  };
}
