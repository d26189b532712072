// Reads current memory use. The page cache counts as free, because the kernel drops it when memory is needed.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { descendantsOf, readProc } from './proc';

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
  return sumFields(readProc(`/proc/${pid}/status`), 'RssAnon', 'RssShmem') ?? 0;
}

/** The private memory of a process and of all that it has started. */
export function familyBytes(parent: MeasuredProcess): number {
  const children = parent.pid === undefined ? [] : descendantsOf(parent.pid);
  return children.reduce((sum, pid) => sum + privateBytes({ pid, residentBytes: 0 }), privateBytes(parent));
}

/**
 * Returns the memory left under the limit of this process's cgroup, v1 or v2. Tests pass a fake file system as `root`.
 */
export function freeBytesInCgroup(root = ''): number {
  const groups = readProc(`${root}/proc/self/cgroup`);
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
      const limitBytes = Number.parseInt(readProc(`${root}${folder}/${limit}`), 10);
      return limitBytes < Number.MAX_SAFE_INTEGER
        ? limitBytes - (sumFields(readProc(`${root}${folder}/memory.stat`), ...used) ?? 0)
        : Number.POSITIVE_INFINITY;
    }),
  );
  return Math.min(...free);
}

/** A reading is reused for this many times as long as it took, which bounds the time that polling can take. */
const REUSE_FACTOR = 10;
const MAX_REUSE_MS = 200;

export class Memory {
  /** The extra front processes that are running. Their own workers count as part of them. */
  readonly extraFronts = new Set<Pick<MeasuredProcess, 'pid'>>();
  private recent = { freeBytes: 0, expiresAt: 0 };

  /** `isOwnLimit` means that the limit is a setting, which the kernel does not know of. */
  constructor(
    readonly limitBytes: number,
    private readonly isOwnLimit: boolean,
    private readonly workers: () => readonly MeasuredProcess[],
    /** The memory in which tensors pass between processes. No process maps it, so none has it in its own size. */
    private readonly shared?: { readonly usedBytes: number },
  ) {}

  get frontBytes(): number {
    if (process.platform !== 'linux') return process.memoryUsage.rss();
    const extras = [...this.extraFronts].map(({ pid }) => familyBytes({ pid, residentBytes: 0 }));
    return extras.reduce((sum, bytes) => sum + bytes, privateBytes({ pid: process.pid, residentBytes: 0 }));
  }

  /** The private memory of the front processes and all worker processes together, with what they share. */
  get usedBytes(): number {
    return this.workers().reduce(
      (sum, worker) => sum + privateBytes(worker),
      this.frontBytes + (this.shared?.usedBytes ?? 0),
    );
  }

  /** The memory still available. It allows for other processes too, such as models' children and SageMaker's agents. */
  get freeBytes(): number {
    const onMachine = sumFields(readProc('/proc/meminfo'), 'MemAvailable');
    // Measuring each worker is slow, and tells nothing new where the kernel keeps count against the same limit.
    const underLimit = this.isOwnLimit || onMachine === undefined ? this.limitBytes - this.usedBytes : this.limitBytes;
    return Math.min(underLimit, freeBytesInCgroup(), onMachine ?? Number.POSITIVE_INFINITY);
  }

  /** A recent value of `freeBytes`, for those who poll it. */
  get polledFreeBytes(): number {
    const startedAt = performance.now();
    if (startedAt < this.recent.expiresAt) return this.recent.freeBytes;
    const { freeBytes } = this;
    const reuseMs = Math.min(REUSE_FACTOR * (performance.now() - startedAt), MAX_REUSE_MS);
    this.recent = { freeBytes, expiresAt: performance.now() + reuseMs };
    return freeBytes;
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
