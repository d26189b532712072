import { readdirSync, readFileSync } from 'node:fs';

/** Reads a file of /proc or /sys. It is empty if the system has no such file, or if its process has ended. */
export function readProc(path: string): string {
  try {
    return readFileSync(path, 'latin1');
  } catch {
    return '';
  }
}

/** Lists a process's children, theirs, and so on. */
export function descendantsOf(pid: number): number[] {
  try {
    return readdirSync(`/proc/${pid}/task`)
      .flatMap((task) => readProc(`/proc/${pid}/task/${task}/children`).match(/\d+/g) ?? [])
      .flatMap((child) => [Number(child), ...descendantsOf(Number(child))]);
  } catch {
    return [];
  }
}
