// Applies `--only`, `--model` and `--code` to an app's endpoints.

import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { assertExists } from '../../core/archive/unpack';
import { ServingError } from '../../core/base/errors';
import { CODE_VARIABLE } from '../../core/base/platform';
import { quote, suggest } from '../../core/base/text';
import { type ContainerDefinition, componentNamed, type EndpointDefinition, withContainers } from '../app/definitions';
import type { EndpointDirectory } from '../app/directory';

export interface Choices {
  readonly only?: readonly string[];
  readonly model?: readonly [endpoint: string, path: string][];
  readonly code?: readonly [endpoint: string, path: string][];
}

/** Returns the endpoints to run, by the shortest name of each. */
export function chooseEndpoints(directory: EndpointDirectory, choices: Choices): Map<string, EndpointDefinition> {
  const pathsOf = (flag: 'model' | 'code') =>
    new Map(
      choices[flag]?.map(([name, path]) => [containerNamed(directory, name, flag), { name, path: resolve(path) }]),
    );
  const [models, codes] = [pathsOf('model'), pathsOf('code')];
  const chosen = choices.only?.map((name) => endpointNamed(directory, name, 'only'));
  const withCopies = (container: ContainerDefinition) =>
    withCode(withModel(container, models.get(container)), codes.get(container)?.path);
  return new Map(
    directory.definitions
      .filter((each) => chosen?.includes(each) ?? true)
      .map((each) => [directory.nameOf(each), withContainers(each, withCopies)]),
  );
}

function withModel(container: ContainerDefinition, given?: { name: string; path: string }): ContainerDefinition {
  if (!given) return container;
  const { name, path } = given;
  assertExists(path);
  const sources = { isPacked: true, ...container.sources, archives: {} };
  if (!container.isMultiModel)
    return {
      ...container,
      archives: new Map([['', path]]),
      sources: { ...sources, archives: { '': { path, isOpaque: true } } },
    };
  if (!statSync(path).isDirectory())
    throw new ServingError(
      'USAGE',
      `${name} is a multi-model endpoint, so --model must give a folder of .tar.gz archives`,
    );
  return { ...container, archiveFolder: path, sources };
}

function withCode(container: ContainerDefinition, path: string | undefined): ContainerDefinition {
  if (!path) return container;
  const { environment, sources = { isPacked: true, archives: {} } } = container;
  // The models were checked with other code, which says nothing about this.
  const archives = Object.entries(sources.archives).map(([target, request]) => [
    target,
    { ...request, codeFolder: undefined, isCodeUnseen: true },
  ]);
  return {
    ...container,
    environment: { ...environment, [CODE_VARIABLE]: path },
    sources: { ...sources, archives: Object.fromEntries(archives), codeFolder: path },
  };
}

function endpointNamed(directory: EndpointDirectory, name: string, flag: string): EndpointDefinition {
  const endpoint = directory.find(name);
  if (!endpoint) throw new ServingError('USAGE', `--${flag}: ${directory.explainMissing(name)}`);
  return endpoint;
}

/** An endpoint's name stands for its first variant, and ENDPOINT/NAME for another variant or for a component. */
function containerNamed(directory: EndpointDirectory, given: string, flag: string): ContainerDefinition {
  const [name = '', part] = given.split(/\/(.*)/s);
  const endpoint = endpointNamed(directory, name, flag);
  const { variants, components } = endpoint;
  const found =
    part === undefined ? variants[0] : (componentNamed(endpoint, part) ?? variants.find((each) => each.name === part));
  if (found?.container) return found.container;
  const parts = components.length > 0 ? components.map((each) => each.constructId) : variants.map((each) => each.name);
  const names = parts.map((each) => `${name}/${each}`);
  throw new ServingError('USAGE', `--${flag}: ${quote(given)} names no variant or component; ${suggest(given, names)}`);
}
