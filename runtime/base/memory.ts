// What the server uses and what is left, at this moment. Files in the page cache count as free: the kernel drops them.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';

interface Measurable {
  readonly pid?: number;
  /** Its own last report, for a system with no /proc. */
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

/** The sum of the fields of a file such as /proc/meminfo. Undefined if it has none of them. */
function sumOf(text: string, ...names: readonly string[]): number | undefined {
  const values = names.flatMap((name) => {
    const [, value, unit] = new RegExp(`^${name}:?\\s+(\\d+)( kB)?`, 'm').exec(text) ?? [];
    return value ? Number(value) * (unit ? 1024 : 1) : [];
  });
  return values.length > 0 ? values.reduce((sum, value) => sum + value) : undefined;
}

export function privateBytes({ pid, residentBytes }: Measurable): number {
  if (process.platform !== 'linux') return residentBytes;
  return sumOf(read(`/proc/${pid}/status`), 'RssAnon', 'RssShmem') ?? 0;
}

/** What the limit of this process's control group leaves, in version 2 or 1. `root` is for tests. */
export function freeInControlGroup(root = ''): number {
  const groups = read(`${root}/proc/self/cgroup`);
  const versions = [
    { base: '/sys/fs/cgroup', own: /^0::(.*)/m, limit: 'memory.max', used: ['anon', 'shmem', 'kernel'] },
    {
      base: '/sys/fs/cgroup/memory',
      own: /:memory:(.*)/,
      limit: 'memory.limit_in_bytes',
      used: ['total_rss', 'total_shmem'],
    },
  ];
  // Inside a container, the group is mounted at the base whatever its path is said to be.
  const left = versions.flatMap(({ base, own, limit, used }) =>
    [base + (own.exec(groups)?.[1] ?? ''), base].map((folder) => {
      const most = Number.parseInt(read(`${root}${folder}/${limit}`), 10);
      return most < Number.MAX_SAFE_INTEGER
        ? most - (sumOf(read(`${root}${folder}/memory.stat`), ...used) ?? 0)
        : Number.POSITIVE_INFINITY;
    }),
  );
  return Math.min(...left);
}

export class Memory {
  constructor(
    readonly limitBytes: number,
    private readonly workers: () => readonly Measurable[],
  ) {}

  get frontBytes(): number {
    return privateBytes({ pid: process.pid, residentBytes: process.memoryUsage.rss() });
  }

  /** Of the front and of every worker. */
  get usedBytes(): number {
    return this.workers().reduce((sum, worker) => sum + privateBytes(worker), this.frontBytes);
  }

  /** Also counts what others use, such as the programs that models start, and SageMaker's own agents. */
  get freeBytes(): number {
    const onMachine = sumOf(read('/proc/meminfo'), 'MemAvailable') ?? Number.POSITIVE_INFINITY;
    return Math.min(this.limitBytes - this.usedBytes, freeInControlGroup(), onMachine);
  }
}

/** Empty where nvidia-smi cannot tell. */
export async function readGpuMemory(): Promise<GpuMemory[]> {
  const query = ['--query-gpu=uuid,memory.used,memory.total', '--format=csv,noheader,nounits'];
  const { stdout } = await promisify(execFile)('nvidia-smi', query, { timeout: 10_000 }).catch(() => ({ stdout: '' }));
  return [...stdout.matchAll(/^(\S+), (\d+), (\d+)$/gm)].map(([, uuid = '', used, total]) => ({
    uuid,
    usedBytes: Number(used) * 2 ** 20,
    totalBytes: Number(total) * 2 ** 20,
  }));
}
