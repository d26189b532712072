import { ServingError } from '../../core/base/errors';
import { run } from '../../runtime/installing/install';
import type { LocalEndpoint, Part } from './endpoint';
import type { HostedContainer } from './hosted-container';

/** Starts an endpoint's containers. One that this machine cannot run is skipped, and a broken one throws. */
export async function startEndpoint(endpoint: LocalEndpoint, old?: LocalEndpoint): Promise<void> {
  // They start one at a time, so that a package that several need is downloaded once.
  for (const part of endpoint.parts) {
    const { container } = part;
    if (container.obstacle || old?.containers.includes(container)) continue;
    const previous = old?.containers.find(({ options }) => options.name === container.options.name);
    // What replaces a container that runs must prove itself first, even where it could wait for a request.
    await startPart(previous?.isReady ? { ...part, startsCold: false } : part);
    if (previous?.isReady) await proveInPlaceOf(previous, container);
  }
}

async function proveInPlaceOf(previous: HostedContainer, container: HostedContainer): Promise<void> {
  const { obstacle, archives, options } = container;
  if (obstacle) throw new ServingError('USAGE', `it cannot run here: ${obstacle}`);
  if (!options.definition.isMultiModel) return;
  // New code may break any archive, and one of them is enough to show most such breaks.
  const changed = [...archives]
    .filter(([target, path]) => previous.archives.get(target) !== path)
    .map(([target]) => target);
  for (const target of changed.length > 0
    ? changed
    : previous.loadedTargets.filter((each) => archives.has(each)).slice(-1))
    await container.load(target);
}

async function startPart(part: Part): Promise<void> {
  const { container, startsCold } = part;
  const { name, definition, print } = container.options;
  if (definition.awsContainer)
    print(`note: the bundled runtime stands in here for AWS's ${definition.awsContainer} container`);
  // Nothing needs ffmpeg until the first request that holds audio, which on an asynchronous endpoint fails out of sight.
  if (definition.aptPackages?.includes('ffmpeg') && !(await run('ffmpeg', ['-version']).catch(() => '')))
    print('warning: its image has ffmpeg, and this machine has none on the PATH; install ffmpeg to send it audio');
  if (startsCold) return;
  try {
    await container.start();
  } catch (error) {
    if (container.obstacle) return;
    const failure = ServingError.from(error).within(`${name} would not pass the ping health check`);
    const unset = container.circumstances.unsetVariables.join(', ');
    if (!unset) throw failure;
    const doubt = `It ran without ${unset}, which only a deployment can give. If that is the cause, export a value.`;
    throw new ServingError(failure.code, `${failure.message}\n${doubt}`, { cause: failure });
  }
  await checkMemory(part);
}

/** Synthesis only estimates the memory of a serverless endpoint or a component, and nothing here holds it to that. */
async function checkMemory({ variant, component, container }: Part): Promise<void> {
  const givenMib = component?.reservation.memoryMib ?? variant.serverless?.memoryMib;
  const usedMib = givenMib ? await container.usedMemoryMib() : 0;
  if (givenMib && usedMib > givenMib)
    container.options.print(
      `warning: it uses ${usedMib} MiB of memory, and on AWS it has ${givenMib} MiB; raise memory`,
    );
}
