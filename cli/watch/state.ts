import { messageOf } from '../../core/base/errors';
import { fingerprintOf } from '../../toolchain/packing/fingerprint';

/** Changes whenever a file or a folder's content does, and when it comes or goes. */
export function stateOf(path: string): string {
  try {
    return fingerprintOf(path);
  } catch (error) {
    return messageOf(error);
  }
}
