import type { ModelDescription } from '../archive/description';
import { CONFIG_BACKENDS, declaredBackend } from '../backends';
import { ensembleFindings } from '../config/ensemble';
import { readConfig } from '../config/source';
import { backendFindings, supportFindings } from '../config/support';
import { configFindings } from '../config/validate';
import type { Finding } from '../findings';

/** The checks of one `config.pbtxt` that need no other file. There is no model if it does not parse. */
export function checkConfigFile(text: string, file: string): { model?: ModelDescription; findings: Finding[] } {
  const { config, source, findings } = readConfig(text, file);
  if (!config) return { findings };
  const backend = declaredBackend(config) ?? '';
  const isSupported = CONFIG_BACKENDS.includes(backend);
  if (backend) findings.push(...(isSupported ? supportFindings : backendFindings)(config, backend, source));
  findings.push(...configFindings(config, source, backend === 'ensemble'));
  if (backend === 'ensemble') findings.push(...ensembleFindings(config, source, () => undefined));
  const name = config.name || 'model';
  return {
    model: { name, directory: '', backend, config, source, versions: [], calls: [], packages: [], findings },
    findings,
  };
}
