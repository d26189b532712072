// AWS's Triton image pastes its variables into a command line, and real deployments use that to pass flags.
import type { Environment } from '../base/setting';
import { SETTINGS, TRITON_PREFIX } from '../settings/settings';

export interface TritonFlags {
  /** Each `--load-model`, with the variable that carried it. The name `*` means every model. */
  readonly loadModels: { readonly name: string; readonly variable: string }[];
  /** Variables and flags that mean nothing to this runtime. */
  readonly unused: string[];
}

export function readTritonFlags(environment: Environment): TritonFlags {
  const known: readonly string[] = Object.values(SETTINGS).flatMap((setting) => setting.variables);
  const flags: TritonFlags = { loadModels: [], unused: [] };
  for (const [variable, value = ''] of Object.entries(environment)) {
    if (!variable.startsWith(TRITON_PREFIX)) continue;
    if (!known.includes(variable) && /^\s*[^\s-]/.test(value)) flags.unused.push(variable);
    for (const [, flag, argument] of value.matchAll(/(?:^|\s)(--[\w-]+)(?:(?:=|\s+(?!-))(\S+))?/g)) {
      if (flag === '--load-model' && argument)
        flags.loadModels.push({ name: argument.replace(/^(["'])(.*)\1$/, '$2'), variable });
      else flags.unused.push(`${flag} in ${variable}`);
    }
  }
  return flags;
}
