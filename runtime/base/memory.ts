// Reads current memory use. The page cache counts as free, because the kernel drops it when memory is needed.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';

interface MeasuredProcess {
  readonly pid?: number;
  /** The size that the process last reported, which is used on systems that have no /proc. */
  readonly residentBytes: number;
}

export interface GpuMemory {
  readonly uuid: string;
  readonly usedBytes: number;
  readonly totalBytes: number;
}

function read(path: string): string {
  try {
    return readFileSync(path, 'latin1');
  } catch {
    return '';
  }
}

/** Sums the named fields of a file such as /proc/meminfo, in bytes. Returns undefined if it has none of them. */
function sumFields(text: string, ...names: readonly string[]): number | undefined {
  const values = names.flatMap((name) => {
    const [, value, unit] = new RegExp(`^${name}:?\\s+(\\d+)( kB)?`, 'm').exec(text) ?? [];
    return value ? Number(value) * (unit ? 1024 : 1) : [];
  });
  return values.length > 0 ? values.reduce((sum, value) => sum + value) : undefined;
}

export function privateBytes({ pid, residentBytes }: MeasuredProcess): number {
  if (process.platform !== 'linux') return residentBytes;
  return sumFields(read(`/proc/${pid}/status`), 'RssAnon', 'RssShmem') ?? 0;
}

/**
 * Returns the memory left under the limit of this process's cgroup, v1 or v2. Tests pass a fake file system as `root`.
 */
export function freeBytesInCgroup(root = ''): number {
  const groups = read(`${root}/proc/self/cgroup`);
  const versions = [
    { base: '/sys/fs/cgroup', pathPattern: /^0::(.*)/m, limit: 'memory.max', used: ['anon', 'shmem', 'kernel'] },
    {
      base: '/sys/fs/cgroup/memory',
      pathPattern: /:memory:(.*)/,
      limit: 'memory.limit_in_bytes',
      used: ['total_rss', 'total_shmem'],
    },
  ];
  // Both paths are tried, because a container has its cgroup mounted at the base, whatever /proc/self/cgroup says.
  const free = versions.flatMap(({ base, pathPattern, limit, used }) =>
    [base + (pathPattern.exec(groups)?.[1] ?? ''), base].map((folder) => {
      const limitBytes = Number.parseInt(read(`${root}${folder}/${limit}`), 10);
      return limitBytes < Number.MAX_SAFE_INTEGER
        ? limitBytes - (sumFields(read(`${root}${folder}/memory.stat`), ...used) ?? 0)
        : Number.POSITIVE_INFINITY;
    }),
  );
  return Math.min(...free);
}

export class Memory {
  constructor(
    readonly limitBytes: number,
    private readonly workers: () => readonly MeasuredProcess[],
  ) {}

  get frontBytes(): number {
    return privateBytes({ pid: process.pid, residentBytes: process.memoryUsage.rss() });
  }

  /** The private memory of the front process and all worker processes together. */
  get usedBytes(): number {
    return this.workers().reduce((sum, worker) => sum + privateBytes(worker), this.frontBytes);
  }

  /** The memory still available. It allows for other processes too, such as models' children and SageMaker's agents. */
  get freeBytes(): number {
    const onMachine = sumFields(read('/proc/meminfo'), 'MemAvailable') ?? Number.POSITIVE_INFINITY;
    return Math.min(this.limitBytes - this.usedBytes, freeBytesInCgroup(), onMachine);
  }
}

/** Returns the memory use of each GPU, or an empty list if nvidia-smi is missing or fails. */
export async function readGpuMemory(): Promise<GpuMemory[]> {
  const query = ['--query-gpu=uuid,memory.used,memory.total', '--format=csv,noheader,nounits'];
  const { stdout } = await promisify(execFile)('nvidia-smi', query, { timeout: 10_000 }).catch(() => ({ stdout: '' }));
  return [...stdout.matchAll(/^(\S+), (\d+), (\d+)$/gm)].map(([, uuid = '', used, total]) => ({
    uuid,
    usedBytes: Number(used) * 2 ** 20,
    totalBytes: Number(total) * 2 ** 20,
  }));
}
