import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { RECORDED } from './recorded';
import { serve } from './server';

/** Matches a value whose floats may differ in their last digits, as they do between versions of torch. */
function near(value: unknown): unknown {
  if (typeof value === 'number' && !Number.isInteger(value)) return expect.closeTo(value, 3);
  if (Array.isArray(value)) return value.map(near);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, near(inner)]));
}

const pieces = (text: string) =>
  text.split(/(-?\d+\.\d+(?:e-?\d+)?)/).map((piece, index) => (index % 2 ? Number(piece) : piece));

/** Serves a recorded archive, which must answer each request as the serving code of AWS's container did. */
export async function replay(name: string, variables: Record<string, string> = {}) {
  const root = join(RECORDED, name);
  const { env, serve: exchanges } = JSON.parse(readFileSync(join(root, 'case.json'), 'utf8').replaceAll('$CASE', root));
  const server = await serve(join(root, 'archive'), { ...env, ...variables, SAGEMAKER_MODEL_SERVER_WORKERS: '1' });
  for (const { name: title, headers, body, body_base64, expect: wanted } of exchanges) {
    const reply = await server.invoke(body ?? Buffer.from(body_base64, 'base64'), headers);
    expect(wanted.status === '4xx' ? `${String(reply.status)[0]}xx` : reply.status, title).toBe(wanted.status);
    if (wanted.content_type) expect(reply.headers.get('content-type'), title).toBe(wanted.content_type);
    if (wanted.json) expect(reply.json, title).toEqual(near(wanted.json));
    if (wanted.text) expect(pieces(reply.text), title).toEqual(near(pieces(wanted.text)));
  }
  await server.stop();
}
