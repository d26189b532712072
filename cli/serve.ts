import { ServingError } from '../core/base/errors';
import { readImageSettings } from '../core/settings/image-settings';
import { readSettings, type Settings } from '../core/settings/settings';
import { suitEnvironmentToUser } from '../runtime/base/any-user';
import { BUNDLE_DIRECTORY } from '../runtime/base/bundle';
import { limitYoungGeneration } from '../runtime/base/heap';
import { createLogger, flushLog } from '../runtime/base/logger';
import { Server } from '../runtime/server/server';
import { type ArchiveFlags, variablesOf } from './shared/archive-flags';
import { stopSignal } from './shared/signals';

export type ServeOptions = ArchiveFlags & Partial<Pick<Settings, 'multiModel' | 'host' | 'port'>>;

/** Serves until told to stop. If it cannot start, the cause is the last line of its log. */
export async function serve(model: string | undefined, options: ServeOptions): Promise<never> {
  const log = createLogger('info');
  // Node would write both of these as plain text.
  process
    .removeAllListeners('warning')
    .on('warning', ({ name, message }) => log.warn({ event: 'notice' }, `${name}: ${message}`));
  const crash = new Promise<never>((_resolve, reject) => process.on('uncaughtException', reject));
  const stopping = stopSignal();
  let server: Server | undefined;
  try {
    const { code, entryPoint, compatibleWith, ...overrides } = options;
    const image = readImageSettings(BUNDLE_DIRECTORY);
    if (image) suitEnvironmentToUser(process.env);
    const settings = {
      ...readSettings({ ...image?.variables, ...variablesOf(options) }),
      ...overrides,
    };
    log.level = settings.logLevel;
    limitYoungGeneration();
    server = new Server(model, settings, log);
    const signal = await Promise.race([server.start().then(() => stopping), stopping, crash]);
    log.info({ event: 'stopping', signal }, 'finishing the requests in flight');
    await Promise.race([server.stop(), crash]);
    await flushLog();
    process.exit(0);
  } catch (cause) {
    await server?.stop();
    const { code, message, trace } = ServingError.from(cause);
    log.fatal({ event: 'failed', code, stack: trace }, message);
    await flushLog();
    process.exit(1);
  }
}
