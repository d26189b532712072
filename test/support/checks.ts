import { describeFinding, findingsOf } from '../../core/base/findings';
import { type Deployment, preflight } from '../../toolchain/preflight/preflight';
import { readArchive } from '../../toolchain/preflight/read-archive';
import { type Files, folder } from './files';

/** An archive's findings, each as in "error CODE file:1: the cause; the fix". */
export function allFindings(files: Files | string, deployment: Partial<Deployment> = {}): string[] {
  const found = () => {
    const opened = { directory: typeof files === 'string' ? files : folder(files), repairs: [], close: async () => {} };
    return preflight(readArchive(opened, {}).description, { variables: {}, howToChoose: 'choose one', ...deployment })
      .findings;
  };
  const lines = (findings) => findings.map((each) => `${each.severity} ${each.code} ${describeFinding(each)}`);
  try {
    return lines(found());
  } catch (error) {
    return lines(findingsOf(error));
  }
}

/** The same, without repairs and notes. */
export function mistakes(files: Files | string, deployment?: Partial<Deployment>): string[] {
  return allFindings(files, deployment).filter((line) => !line.startsWith('info'));
}

export const LFS_POINTER = `version https://git-lfs.github.com/spec/v1\noid sha256:${'0'.repeat(64)}\nsize 90387606\n`;
