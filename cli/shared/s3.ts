// The S3 through which asynchronous requests and their responses pass.
import type { S3Client } from '@aws-sdk/client-s3';
import { messageOf, ServingError, systemCode } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { clientConfig, isLoopback } from './aws';
import { LOCAL_REGION } from './limits';
import { asyncClients } from './load-async-clients';

export interface S3Object {
  readonly Bucket: string;
  readonly Key: string;
}

/** What `smserve local` answers at `storagePathOf`, so that `smserve invoke` needs no flags to find its S3. */
export interface LocalStorage {
  readonly s3Url: string;
  readonly inputPath: string;
}

const AWS_HOST = /(^|\.)(amazonaws\.(com|com\.cn|eu)|api\.aws)\.?$/;

export function storagePathOf(endpoint: string): string {
  return `/endpoints/${endpoint}/smserve-storage`;
}

/** Reads an `s3://` address, or an `https://` one with the bucket in its host or at the start of its path. */
export function objectAt(address: string): S3Object {
  const [, scheme, host = '', path = ''] = /^(https|s3):\/\/([^/]+)\/?(.*)$/s.exec(address) ?? [];
  if (scheme !== 'https') return { Bucket: host, Key: path };
  const [, inHost] = /^(.+)\.s3[.-]/.exec(host) ?? [];
  const [Bucket = '', ...key] = [
    ...(inHost ? [inHost] : []),
    ...decodeURIComponent(path.replace(/\?.*/s, '')).split('/'),
  ];
  return { Bucket, Key: key.join('/') };
}

/**
 * The address of the server that stands in for S3, if the user gave one. The SDK's variables count only with an address on
 * this machine, since they may have been exported for real work.
 */
export function standInUrl(flag: string | undefined): string | undefined {
  const exported = process.env.AWS_ENDPOINT_URL_S3 || process.env.AWS_ENDPOINT_URL;
  if (flag === undefined) return isLoopback(exported) ? exported : undefined;
  if (!(URL.canParse(flag) && /^https?:/.test(flag)))
    throw new ServingError(
      'USAGE',
      `--s3-endpoint-url must be an address such as http://127.0.0.1:9000, got ${quote(flag)}`,
    );
  if (AWS_HOST.test(new URL(flag).hostname))
    throw new ServingError(
      'USAGE',
      `--s3-endpoint-url names AWS itself; give the address of moto, MinIO or LocalStack`,
    );
  return flag;
}

/** MinIO checks signatures, so exported keys are used. No profile, role or instance metadata is ever asked for any. */
export function standInClient(endpoint: string): S3Client {
  const { S3Client } = asyncClients();
  return new S3Client({
    ...clientConfig({}),
    endpoint,
    region: LOCAL_REGION,
    defaultsMode: 'standard',
    credentials: {
      accessKeyId: process.env.AWS_ACCESS_KEY_ID || 'local',
      secretAccessKey: process.env.AWS_SECRET_ACCESS_KEY || 'local',
    },
    forcePathStyle: true,
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: { connectionTimeout: 5000, socketTimeout: 120_000 },
  });
}

export function statusOf(error: unknown): number | undefined {
  return (error as { $metadata?: { httpStatusCode?: number } }).$metadata?.httpStatusCode;
}

export function explainStandInError(error: unknown, url: string): string {
  if (systemCode(error) === 'ECONNREFUSED') return `no S3 server is listening at ${url}; start it`;
  if (statusOf(error) === 403)
    return `the S3 server at ${url} refuses the credentials; export its AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY`;
  if ((error as Error).name === 'NoSuchBucket') return `the S3 server at ${url} has no such bucket; create it`;
  const status = statusOf(error);
  return `${url} ${status ? `answered ${status}` : 'failed'} (${messageOf(error).split('\n')[0]}); check that it is an S3 server`;
}
