// The entry point of an extra front process.
import type { ChildProcess } from 'node:child_process';
import { limitYoungGeneration } from '../base/heap';
import { createLogger } from '../base/logger';
import { ExtraFront } from './extra-front';
import type { FrontSetup } from './messages';

// A signal to the whole container arrives here too, and the main front process says when to stop.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
process.once('disconnect', () => process.exit(0));
process.once('message', (setup: FrontSetup) => {
  limitYoungGeneration();
  const log = createLogger(setup.settings.logLevel).child({ front: setup.front });
  new ExtraFront(process as unknown as ChildProcess, setup, log);
});
