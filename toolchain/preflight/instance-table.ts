// SageMaker's real-time instance types, with the specifications of the EC2 types of the same names.

export interface InstanceFacts {
  readonly vcpus: number;
  readonly memoryGib: number;
  readonly gpus: number;
  readonly gpuName?: string;
  readonly gpuMemoryMib?: number;
  /** NVIDIA's number for the GPU's architecture, which decides the libraries that have code for it. */
  readonly computeCapability?: number;
}

/** Inferentia, Trainium and Gaudi. The table does not count their accelerators. */
export const OTHER_ACCELERATOR_FAMILY = /^(inf|trn|dl)\d/;

/** A number n stands for "nxlarge". */
type Size = 'medium' | 'large' | number;

/** Families whose memory is in proportion to their vCPUs: the names, GiB for each vCPU, and the sizes. */
const REGULAR: readonly [families: string[], gibPerVcpu: number, sizes: Size[]][] = [
  [['c4'], 1.875, ['large', 1, 2, 4]],
  [['c5', 'c5d'], 2, ['large', 1, 2, 4, 9, 18]],
  [['c6g', 'c6gd', 'c6gn', 'c7g'], 2, ['large', 1, 2, 4, 8, 12, 16]],
  [['c6i', 'c6in'], 2, ['large', 1, 2, 4, 8, 12, 16, 24, 32]],
  [['c7i'], 2, ['large', 1, 2, 4, 8, 12, 16, 24, 48]],
  [['c8g'], 2, ['medium', 'large', 1, 2, 4, 8, 12, 16, 24, 48]],
  [['m4'], 4, [1, 2, 4, 10, 16]],
  [['m5', 'm5d'], 4, ['large', 1, 2, 4, 12, 24]],
  [['m6g', 'm6gd'], 4, ['large', 1, 2, 4, 8, 12, 16]],
  [['m6i'], 4, ['large', 1, 2, 4, 8, 12, 16, 24, 32]],
  [['m7i'], 4, ['large', 1, 2, 4, 8, 12, 16, 24, 48]],
  [['m8g'], 4, ['medium', 'large', 1, 2, 4, 8, 12, 16, 24, 48]],
  [['r5', 'r5d'], 8, ['large', 1, 2, 4, 12, 24]],
  [['r6g', 'r6gd'], 8, ['large', 1, 2, 4, 8, 12, 16]],
  [['r6i'], 8, ['large', 1, 2, 4, 8, 12, 16, 24, 32]],
  [['r7gd'], 8, ['medium', 'large', 1, 2, 4, 8, 12, 16]],
  [['r7i'], 8, ['large', 1, 2, 4, 8, 12, 16, 24, 48]],
  [['r8g'], 8, ['medium', 'large', 1, 2, 4, 8, 12, 16, 24, 48]],
  [['t2'], 4, ['large', 1, 2]],
  [['inf1'], 2, [1, 2, 6, 24]],
  [['inf2'], 4, [1, 8, 24, 48]],
  [['trn1'], 4, [2, 32]],
  [['trn1n'], 4, [32]],
];

const IRREGULAR: Readonly<Record<string, [vcpus: number, memoryGib: number]>> = {
  'ml.c4.8xlarge': [36, 60],
  'ml.t2.medium': [2, 4],
  'ml.trn2.48xlarge': [192, 2048],
};

/** Maps each size of an instance family to its memory and its number of GPUs. */
type GpuSizes = Readonly<Record<number, [memoryGib: number, gpus: number]>>;

const G4DN: GpuSizes = { 1: [16, 1], 2: [32, 1], 4: [64, 1], 8: [128, 1], 12: [192, 4], 16: [256, 1] };
const G5: GpuSizes = { ...G4DN, 24: [384, 4], 48: [768, 8] };

const GPU: readonly [family: string, gpuName: string, gpuMemoryMib: number, sizes: GpuSizes][] = [
  ['g4dn', 'T4', 16_384, G4DN],
  ['g5', 'A10G', 22_888, G5],
  ['g6', 'L4', 22_888, G5],
  [
    'g6e',
    'L40S',
    45_776,
    { 1: [32, 1], 2: [64, 1], 4: [128, 1], 8: [256, 1], 12: [384, 4], 16: [512, 1], 24: [768, 4], 48: [1536, 8] },
  ],
  ['g7', 'RTX PRO 4500', 32_768, { 2: [32, 1], 4: [64, 1], 8: [128, 1], 12: [192, 2], 24: [384, 4], 48: [768, 8] }],
  ['g7e', 'RTX PRO 6000', 98_304, { 2: [64, 1], 4: [128, 1], 8: [256, 1], 12: [512, 2], 24: [1024, 4], 48: [2048, 8] }],
  ['p2', 'K80', 12_288, { 1: [61, 1], 8: [488, 8], 16: [732, 16] }],
  ['p3', 'V100', 16_384, { 2: [61, 1], 8: [244, 4], 16: [488, 8] }],
  ['p4d', 'A100', 40_960, { 24: [1152, 8] }],
  ['p4de', 'A100', 81_920, { 24: [1152, 8] }],
  ['p5', 'H100', 81_920, { 4: [256, 1], 48: [2048, 8] }],
  ['p5e', 'H200', 144_384, { 48: [2048, 8] }],
  ['p5en', 'H200', 144_384, { 48: [2048, 8] }],
  ['p6-b200', 'B200', 183_359, { 48: [2048, 8] }],
  ['p6-b300', 'B300', 275_040, { 48: [4096, 8] }],
];

const COMPUTE_CAPABILITIES: Readonly<Record<string, number>> = {
  K80: 3.7,
  V100: 7.0,
  T4: 7.5,
  A100: 8.0,
  A10G: 8.6,
  L4: 8.9,
  L40S: 8.9,
  H100: 9.0,
  H200: 9.0,
  B200: 10.0,
  B300: 10.3,
  'RTX PRO 4500': 12.0,
  'RTX PRO 6000': 12.0,
};

function nameOf(family: string, size: Size): string {
  return `ml.${family}.${typeof size === 'string' ? size : `${size === 1 ? '' : size}xlarge`}`;
}

function vcpusOf(size: Size): number {
  return typeof size === 'number' ? 4 * size : { medium: 1, large: 2 }[size];
}

function* allTypes(): Generator<[string, InstanceFacts]> {
  for (const [families, gibPerVcpu, sizes] of REGULAR) {
    for (const family of families) {
      for (const size of sizes)
        yield [nameOf(family, size), { vcpus: vcpusOf(size), memoryGib: vcpusOf(size) * gibPerVcpu, gpus: 0 }];
    }
  }
  for (const [name, [vcpus, memoryGib]] of Object.entries(IRREGULAR)) yield [name, { vcpus, memoryGib, gpus: 0 }];
  for (const [family, gpuName, gpuMemoryMib, sizes] of GPU) {
    for (const [size, [memoryGib, gpus]] of Object.entries(sizes)) {
      const gpu = { gpus, gpuName, gpuMemoryMib, computeCapability: COMPUTE_CAPABILITIES[gpuName] };
      yield [nameOf(family, Number(size)), { vcpus: vcpusOf(Number(size)), memoryGib, ...gpu }];
    }
  }
}

export const INSTANCE_TYPES: ReadonlyMap<string, InstanceFacts> = new Map(allTypes());
