import { delimiter, resolve } from 'node:path';
import { defineConfig } from 'vitest/config';

/** The long runs, each of which has the machine to itself. */
const LONG_RUNS: Record<string, string> = { soak: 'test/soak/*.soak.ts', 'cuda-image': 'test/cuda-image/*.slow.ts' };

export default defineConfig(({ mode }) => ({
  test: {
    include: [LONG_RUNS[mode] ?? 'test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    setupFiles: 'test/support/cleanup.ts',
    maxWorkers: LONG_RUNS[mode] ? 1 : 2,
    // These only end a test that hangs. Speed is never asserted.
    testTimeout: LONG_RUNS[mode] ? 900_000 : 120_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 30_000, interval: 25 } },
    // The constructs are tested as built, because they start a built program to pack models.
    server: { deps: { external: [/\/dist\//] } },
    env: {
      PATH: [resolve('.cache/python/bin'), process.env.PATH].join(delimiter),
      SMSERVE_CACHE_DIR: resolve('.cache/smserve'),
      ORT_DISABLE_TELEMETRY: '1',
      HF_HUB_DISABLE_TELEMETRY: '1',
      AWS_ACCESS_KEY_ID: 'test',
      AWS_SECRET_ACCESS_KEY: 'test',
      AWS_REGION: 'us-east-1',
      AWS_EC2_METADATA_DISABLED: 'true',
      // A client that is given no address must still never leave this machine.
      AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
      CDK_DISABLE_CLI_TELEMETRY: 'true',
      CDK_DISABLE_VERSION_CHECK: 'true',
      CDK_VALIDATION: 'false',
    },
  },
}));
