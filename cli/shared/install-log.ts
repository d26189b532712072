import type { InstallLog } from '../../runtime/installing/install';

const print = (_fields: object, message: string) => console.error(message);

/** Standard output is kept for a command's result. */
export const STDERR_LOG: InstallLog = { info: print, warn: print };
