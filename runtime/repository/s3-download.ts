// Copies an S3 object, or all under a prefix, into a folder. It is a program of its own, so that the server does not
// carry the AWS SDK in its memory.
import { createWriteStream } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { GetObjectCommand, paginateListObjectsV2, S3Client } from '@aws-sdk/client-s3';
import { messageOf } from '../../core/base/errors';
import { isInside } from '../../core/files/model-files';

async function main(Bucket: string, key: string, folder: string): Promise<void> {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const client = new S3Client({
    region: process.env.AWS_REGION ?? process.env.SAGEMAKER_REGION,
    followRegionRedirects: true,
    requestHandler: { connectionTimeout: 5000, socketTimeout: 60_000 },
  });
  const copy = async (Key: string, name: string) => {
    const file = join(folder, name);
    if (!isInside(folder, file)) throw new Error(`the key ${Key} leads out of its folder`);
    const { Body } = await client.send(new GetObjectCommand({ Bucket, Key }));
    await mkdir(dirname(file), { recursive: true });
    await pipeline(Body as Readable, createWriteStream(file));
  };
  if (key && !key.endsWith('/')) return copy(key, basename(key));
  for await (const { Contents = [] } of paginateListObjectsV2({ client }, { Bucket, Prefix: key }))
    for (const { Key = '' } of Contents) if (!Key.endsWith('/')) await copy(Key, Key.slice(key.length));
}

main(...(process.argv.slice(2) as [string, string, string])).catch((error: unknown) => {
  console.error(messageOf(error) || (error as Error).name);
  process.exit(1);
});
