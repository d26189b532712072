import { afterEach, expect, test, vi } from 'vitest';
import { standInUrl } from '../../cli/shared/s3';

afterEach(() => void vi.unstubAllEnvs());

test("the SDK's variables name a stand-in for S3 only with an address on this machine", () => {
  vi.stubEnv('AWS_ENDPOINT_URL', 'http://localhost:4566');
  expect([standInUrl(undefined), standInUrl('http://minio:9000')]).toEqual([
    'http://localhost:4566',
    'http://minio:9000',
  ]);
  vi.stubEnv('AWS_ENDPOINT_URL_S3', 'https://storage.example');
  expect(standInUrl(undefined)).toBeUndefined();
});

test.each([
  ['https://s3.eu-west-1.amazonaws.com', 'names AWS itself'],
  ['localhost:9000', 'must be an address such as'],
])('%s is refused', (address, message) => {
  expect(() => standInUrl(address)).toThrow(message);
});
