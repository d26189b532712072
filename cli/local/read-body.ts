import type { Readable } from 'node:stream';

/** An oversized body is read to its end, since a client that is still sending would see a reset and not the reason. */
export async function readWithinLimit(
  stream: Readable,
  limit: number,
  refuse: (size: number) => Error,
): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size <= limit) chunks.push(chunk);
  }
  if (size > limit) throw refuse(size);
  return Buffer.concat(chunks);
}
