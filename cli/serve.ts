import { ServingError } from '../core/base/errors';
import { readImageSettings } from '../core/settings/image-settings';
import { readSettings, type Settings } from '../core/settings/settings';
import { BUNDLE_DIRECTORY } from '../runtime/base/bundle';
import { createLogger } from '../runtime/base/logger';
import { Server } from '../runtime/server/server';
import { type ArchiveFlags, variablesOf } from './shared/archive-flags';
import { stopSignal } from './shared/signals';

export type ServeOptions = ArchiveFlags & Partial<Pick<Settings, 'multiModel' | 'host' | 'port'>>;

/** Serves until told to stop. If it cannot start, the cause is the last line of its log. */
export async function serve(model: string | undefined, options: ServeOptions): Promise<never> {
  const log = createLogger('info');
  const stopping = stopSignal();
  let server: Server | undefined;
  try {
    const { code, entryPoint, compatibleWith, ...overrides } = options;
    const settings = {
      ...readSettings({ ...readImageSettings(BUNDLE_DIRECTORY)?.variables, ...variablesOf(options) }),
      ...overrides,
    };
    log.level = settings.logLevel;
    server = new Server(model, settings, log);
    const signal = await Promise.race([server.start().then(() => stopping), stopping]);
    log.info({ event: 'stopping', signal }, 'finishing the requests in flight');
    await server.stop();
    process.exit(0);
  } catch (cause) {
    await server?.stop();
    const { code, message, trace } = ServingError.from(cause);
    log.fatal({ event: 'failed', code, stack: trace }, message);
    process.exit(1);
  }
}
