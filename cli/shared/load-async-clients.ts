import { createRequire } from 'node:module';
import { join } from 'node:path';
import { BUNDLE_DIRECTORY } from '../../runtime/base/bundle';
import type * as clients from './async-clients';

export function asyncClients(): typeof clients {
  const file = join(BUNDLE_DIRECTORY, 'async-clients.js');
  return createRequire(file)(file);
}
