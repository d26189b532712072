import { isEndpointVariable, variableOf } from '../../core/settings/settings';
import type { ContainerDefinition } from '../app/definitions';

/**
 * The template's environment variables on top of the shell's, from which any that would change the endpoint are
 * removed. `unset` lists those that only a deployment can give, and that the shell does not.
 */
export function environmentOf(definition: ContainerDefinition): { variables: NodeJS.ProcessEnv; unset: string[] } {
  const variables: NodeJS.ProcessEnv = { ...process.env };
  for (const variable of Object.keys(variables).filter(isEndpointVariable)) delete variables[variable];
  variables[variableOf('gpuFallback')] = 'true';
  const given = definition.environment;
  for (const [variable, value] of Object.entries(given)) variables[variable] = value ?? process.env[variable];
  variables[variableOf('multiModel')] = String(definition.isMultiModel);
  return { variables, unset: Object.keys(given).filter((variable) => variables[variable] === undefined) };
}
