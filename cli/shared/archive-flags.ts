import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { ServingError } from '../../core/base/errors';
import type { Environment } from '../../core/base/setting';
import { variableOf } from '../../core/settings/settings';

/** The flags that every command which reads an archive takes. Each stands for one of the endpoint's variables. */
export interface ArchiveFlags {
  readonly code?: string;
  readonly entryPoint?: string;
  readonly compatibleWith?: string;
}

/** The shell's variables stand in for the endpoint's, and a flag overrides its variable. */
export function variablesOf({ code, entryPoint, compatibleWith }: ArchiveFlags): Environment {
  const isLocal = code !== undefined && !code.startsWith('s3://');
  if (isLocal && !existsSync(code))
    throw new ServingError('USAGE', `--code names ${code}, which does not exist; give a folder`);
  return {
    ...process.env,
    ...(code !== undefined && {
      [variableOf('codeLocation')]: isLocal ? resolve(code) : code,
      [variableOf('codeRequired')]: 'true',
    }),
    ...(entryPoint !== undefined && { [variableOf('program')]: entryPoint }),
    ...(compatibleWith !== undefined && { [variableOf('compatibleWith')]: compatibleWith }),
  };
}
