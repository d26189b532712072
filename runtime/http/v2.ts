import type { FastifyInstance } from 'fastify';
import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { wireShape } from '../../core/config/shapes';
import type { ModelConfig, TensorConfig } from '../../core/config/types';
import { modelNamed } from '../../core/serving/call-graph';
import { version as ownVersion } from '../../package.json';
import type { Model } from '../model/model';
import type { LoadedArchive } from '../repository/loaded-archive';
import { datatypeOf } from '../tensors/datatypes';
import { NodeExchange } from './exchange';
import type { Invocation, Invoker, Route, Router } from './invoke';
import { assertHealthy, type GetArchive } from './single-model';

const EXTENSIONS = [
  'binary_tensor_data',
  'classification',
  'generate',
  'model_configuration',
  'parameters',
  'schedule_policy',
  'sequence',
  'statistics',
];

/** An inference route as clients write it. Fastify matches the other spellings. */
const PLAIN_PATH = /^\/v2\/models\/([\w.-]+)(?:\/versions\/(\d+))?\/(infer|generate|generate_stream)$/;

interface ModelPath {
  readonly name: string;
  readonly version?: string;
}

type ModelRoute = { Params: ModelPath };

/**
 * Adds Triton's HTTP routes, for tritonclient and perf_analyzer. SageMaker never forwards a request to these. `collect`
 * brings the models' statistics up to date.
 */
export function addV2Routes(
  app: FastifyInstance,
  getArchive: GetArchive,
  invoker: Invoker,
  collect: () => Promise<void>,
): Router {
  const find = (path: ModelPath) => {
    const { name, version } = targetOf(getArchive(), path);
    return getArchive().find(name, version);
  };
  const statisticsOf = async (models: readonly Model[]) => {
    await collect();
    return {
      model_stats: models.map(({ config, version, statistics }) => ({
        name: config.name,
        version: String(version),
        ...statistics.report(),
      })),
    };
  };

  app.get('/v2', async () => ({ name: 'smserve', version: ownVersion, extensions: EXTENSIONS }));
  app.get('/v2/health/live', (_request, reply) => void reply.send());
  app.get('/v2/health/ready', (_request, reply) => {
    assertHealthy(getArchive);
    void reply.send();
  });
  app.get('/v2/models/stats', async () => statisticsOf(getArchive().loadedModels));
  app.post('/v2/repository/index', async () =>
    getArchive().description.models.flatMap(({ name }) => {
      const models = getArchive().loadedModels.filter(({ config }) => config.name === name);
      const entries = models.map(({ version, outage }) => ({
        name,
        version: String(version),
        state: outage ? 'UNAVAILABLE' : 'READY',
        reason: outage,
      }));
      return entries.length > 0 ? entries : [{ name }];
    }),
  );

  for (const path of ['/v2/models/:name', '/v2/models/:name/versions/:version']) {
    app.get<ModelRoute>(path, async ({ params }) => {
      const { config, version } = await find(params);
      const served = params.version
        ? [{ version }]
        : modelNamed(getArchive().description, config.name, 'the path').versions;
      return {
        name: config.name,
        versions: served.map((each) => String(each.version)),
        platform: config.platform || config.backend,
        inputs: metadataOf(config, config.input),
        outputs: metadataOf(config, config.output),
      };
    });
    app.get<ModelRoute>(`${path}/config`, async ({ params }) => (await find(params)).config);
    app.get<ModelRoute>(`${path}/stats`, async ({ params }) => {
      const model = await find(params);
      return statisticsOf(
        params.version ? [model] : getArchive().loadedModels.filter(({ config }) => config.name === params.name),
      );
    });
    app.get<ModelRoute>(`${path}/ready`, async ({ params }, reply) => {
      const { outage } = await find(params);
      if (outage) throw new ServingError('NOT_READY', outage);
      return reply.send();
    });
    for (const type of ['infer', 'generate', 'generate_stream'] as const) {
      app.post<ModelRoute>(`${path}/${type}`, (request, reply) =>
        invoker.invoke(
          new NodeExchange(request.raw, reply.hijack().raw, invoker),
          routeOf(getArchive, request.params, type),
        ),
      );
    }
  }
  return v2Router(getArchive);
}

export function v2Router(getArchive: GetArchive): Router {
  return (path) => {
    const [, name, version, type] = PLAIN_PATH.exec(path) ?? [];
    return name === undefined ? undefined : routeOf(getArchive, { name, version }, type as Invocation['type']);
  };
}

function routeOf(getArchive: GetArchive, path: ModelPath, type: Invocation['type']): Route {
  return {
    locate: () => ({ archive: getArchive(), type, target: targetOf(getArchive(), path) }),
    streams: type === 'generate_stream',
  };
}

function targetOf({ description }: LoadedArchive, { name, version }: ModelPath): { name: string; version?: number } {
  if (version !== undefined && !/^\d+$/.test(version))
    throw new ServingError('REQUEST_MALFORMED', `a version is a number, got ${quote(version)}`);
  return {
    name: modelNamed(description, name, 'the path').name,
    version: version === undefined ? undefined : Number(version),
  };
}

function metadataOf(config: ModelConfig, tensors: readonly TensorConfig[]): object[] {
  return tensors.map((tensor) => ({
    name: tensor.name,
    datatype: datatypeOf(tensor.data_type),
    shape: wireShape(config, tensor),
  }));
}
