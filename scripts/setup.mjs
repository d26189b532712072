// Brings a clone up to date: installs the npm packages, and then the parts that the arguments name (see setup/parts.mjs).
// It runs before anything is installed, so neither it nor what it imports may import a package.
import { prepare } from './setup/parts.mjs';
import { whenChanged } from './setup/when-changed.mjs';
import { main, run } from './support/run.mjs';

await main(async () => {
  await whenChanged('node_modules', 'package-lock.json', () =>
    run('npm', ['ci', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund', '--loglevel=error']),
  );
  await prepare(process.argv.slice(2));
});
