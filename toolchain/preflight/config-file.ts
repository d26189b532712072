import type { Finding } from '../../core/base/findings';
import { findingsOf } from '../../core/base/findings';
import { ensembleFindings } from '../../core/config/ensemble';
import { readConfig } from '../../core/config/source';
import { configFindings } from '../../core/config/validate';
import { isEnsemble } from '../../core/formats/registry';
import type { ModelDescription } from '../../core/model/description';
import { declaredBackend } from '../../core/triton/backends';
import { supportedFormat, supportFindings } from '../../core/triton/support';

/** Runs the checks of one `config.pbtxt` that need no other file. `model` is absent if it does not parse. */
export function checkConfigFile(text: string, file: string): { model?: ModelDescription; findings: Finding[] } {
  const { config, source, findings } = readConfig(text, file);
  if (!config) return { findings };
  const backend = declaredBackend(config) ?? '';
  try {
    if (backend) findings.push(...supportFindings(config, supportedFormat(config, backend, source), source));
  } catch (error) {
    findings.push(...findingsOf(error));
  }
  const hasSteps = isEnsemble({ backend });
  findings.push(...configFindings(config, source, hasSteps));
  if (hasSteps) findings.push(...ensembleFindings(config, source, () => undefined));
  const name = config.name || 'model';
  return {
    model: { name, directory: '', backend, config, source, versions: [], calls: [], packages: [], findings },
    findings,
  };
}
