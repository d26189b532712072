import { delimiter, resolve } from 'node:path';
import { defineConfig, type Plugin, type TestProjectInlineConfiguration } from 'vitest/config';
import { imageNodePool } from './test/support/image-node-pool.mts';
import { LongestFirst } from './test/support/longest-first.mts';
import { LONG_RUNS, RUNTIME_FOLDERS, TIERS, type Tier } from './test/support/tiers.mts';

const ENV = {
  // Tests keep their downloads in the repository, and read none of the developer's own settings or credentials.
  SMSERVE_CACHE_DIR: resolve('.cache/smserve'),
  HF_HOME: resolve('.cache/huggingface'),
  JSII_RUNTIME_PACKAGE_CACHE_ROOT: resolve('.cache/jsii-packages'),
  AWS_CONFIG_FILE: resolve('.cache/no-aws-config'),
  AWS_SHARED_CREDENTIALS_FILE: resolve('.cache/no-aws-credentials'),
  BOTO_CONFIG: resolve('.cache/no-boto-config'),
  CDK_HOME: resolve('.cache/cdk'),
  // From Node 22 on, this spares each of the many servers that the tests start the compiling of its bundle.
  NODE_COMPILE_CACHE: resolve('.cache/node-compile-cache'),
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
};

/** A tier that does not build could otherwise pass against whatever an earlier build left. */
const refuseBuiltCode: Plugin = {
  name: 'refuse-built-code',
  enforce: 'pre',
  resolveId(source, importer) {
    if (/^(\.\.\/)+dist\//.test(source) && !importer?.includes('node_modules'))
      throw new Error(`${importer} imports ${source}, but its tier has no build; see test/support/tiers.mts`);
  },
};

/** A tier is one project on the developer's Node and, if it has the image's Node, one for the runtime's tests. */
function projectsOf({ name, files, needs }: Tier, earlier: readonly Tier[]): TestProjectInlineConfiguration[] {
  const isLongRun = name in LONG_RUNS;
  const taken = earlier.flatMap((tier) => tier.files);
  const path = needs.includes('python') ? [resolve('.cache/python/bin'), process.env.PATH] : [process.env.PATH];
  const project = (suffix: string, exclude: string[], pool?: typeof imageNodePool): TestProjectInlineConfiguration => ({
    plugins: needs.includes('build') ? [] : [refuseBuiltCode],
    test: {
      name: name + suffix,
      include: [...files],
      exclude: [...taken, ...exclude],
      pool,
      provide: { needs },
      globalSetup: 'test/support/global-setup.ts',
      setupFiles: 'test/support/cleanup.ts',
      maxWorkers: isLongRun ? 1 : 2,
      // These only end a test that hangs. Speed is never asserted.
      testTimeout: isLongRun ? 900_000 : 120_000,
      hookTimeout: 300_000,
      expect: { poll: { timeout: 30_000, interval: 25 } },
      // The constructs are tested as built, because they start a built program to pack models.
      server: { deps: { external: [/\/dist\//] } },
      env: { ...ENV, PATH: path.join(delimiter) },
    },
  });
  if (!needs.includes('image-node')) return [project('', [])];
  const folders = RUNTIME_FOLDERS.join('|');
  return [
    project('', [`test/@(${folders})/**`]),
    project(':runtime', ['test/*.ts', `test/!(${folders})/**/*.ts`], imageNodePool),
  ];
}

export default defineConfig(({ mode }) => {
  const tiers = mode in LONG_RUNS ? [LONG_RUNS[mode]] : TIERS;
  const projects = tiers.flatMap((tier, index) => projectsOf(tier, tiers.slice(0, index)));
  return { test: { projects, sequence: { sequencer: LongestFirst } } };
});
