// Which tier each test file is in, and which Node runs it.

export interface Tier {
  readonly name: string;
  readonly files: readonly string[];
  /** What is set up before its tests run. See scripts/setup/parts.mjs. */
  readonly needs: readonly string[];
}

const BUILT = ['build', 'image-node', 'python'];
const EVERYTHING = [...BUILT, 'aws', 'forests', 'tensorflow', 'torch'];

/** A file is in the first tier that matches it. The last tier matches all, so every file is in exactly one. */
export const TIERS: readonly Tier[] = [
  {
    // Long checks of what changes seldom, and costly variants of tests in the slow tier. CI leaves them to the release.
    name: 'release',
    files: ['test/release/**/*.test.ts'],
    needs: EVERYTHING,
  },
  {
    // Tests that need TensorFlow, torch, moto, Podman or Hugging Face, or that spend their time installing packages.
    name: 'slow',
    files: [
      'test/**/*.slow.test.ts',
      'test/{deploy,frameworks,gpu}/**/*.test.ts',
      'test/e2e/!(example).test.ts',
      'test/checks/{command,ordinary-archives}.test.ts',
      'test/runtime/dependencies.test.ts',
    ],
    needs: EVERYTHING,
  },
  {
    // These need no framework, but wait out timeouts or start a process for each case. They run with the slow tier, to
    // keep `npm test` under six minutes.
    name: 'slow-integration',
    files: [
      'test/checks/gpu.test.ts',
      'test/cli/{local,local-hosting,watch}.test.ts',
      'test/lib/{code,image,runtimes,updates}.test.ts',
      'test/pipelines/synthesis.test.ts',
      'test/runtime/{cuda-failures,extra-fronts,failures,large-responses,logging,memory,overload}.test.ts',
    ],
    needs: BUILT,
  },
  {
    // Tests that import the sources, and start neither the built code nor Python.
    name: 'unit',
    files: ['test/{core,toolchain}/**/*.test.ts', 'test/checks/{code,mistakes}.test.ts'],
    needs: [],
  },
  { name: 'integration', files: ['test/**/*.test.ts'], needs: BUILT },
];

/**
 * These start first, in this order, so that no worker is left alone with one at the end. The first also installs the
 * environment that recorded.test.ts needs, which two servers that start together would both install.
 */
export const STARTED_FIRST = [
  'test/frameworks/hugging-face.test.ts',
  'test/e2e/framework-examples.test.ts',
  'test/e2e/tutorial.test.ts',
  'test/e2e/install.test.ts',
  'test/e2e/python.test.ts',
  'test/e2e/image.test.ts',
  'test/frameworks/environments.test.ts',
  'test/frameworks/recorded.test.ts',
  'test/frameworks/code-apart.test.ts',
];

/** The long runs, by the `--mode` that chooses each. They are in no tier, and each has the machine to itself. */
export const LONG_RUNS: Record<string, Tier> = {
  soak: { name: 'soak', files: ['test/soak/*.soak.ts'], needs: BUILT },
  'cuda-image': { name: 'cuda-image', files: ['test/cuda-image/*.slow.ts'], needs: EVERYTHING },
};

/** These folders test what runs in the container, so they and the servers that they start run on the image's Node. */
export const RUNTIME_FOLDERS = ['frameworks', 'gpu', 'runtime', 'soak', 'triton'];
