// What AWS's TensorFlow Serving container gives a model.

import type { ValuesOf } from '../../base/setting';
import { anyText, countOrAutomatic, integerUpTo, trueOrFalse } from '../../base/setting';
import type { ContainerVariables } from '../../model/format';
import type { Preinstalled } from '../../python/preinstalled';
import { IN_EVERY_CONTAINER } from '../../python/preinstalled';

export const TENSORFLOW_VARIABLES = {
  settings: {
    tfsDefaultModel: { variables: ['SAGEMAKER_TFS_DEFAULT_MODEL_NAME'], type: anyText },
    tfsWorkers: { variables: ['SAGEMAKER_TFS_INSTANCE_COUNT'], type: countOrAutomatic },
    tfsIntraOpThreads: { variables: ['SAGEMAKER_TFS_INTRA_OP_PARALLELISM'], type: countOrAutomatic },
    tfsInterOpThreads: { variables: ['SAGEMAKER_TFS_INTER_OP_PARALLELISM'], type: countOrAutomatic },
    tfsBatches: { variables: ['SAGEMAKER_TFS_ENABLE_BATCHING'], type: trueOrFalse, fallback: false },
    tfsBatchSize: { variables: ['SAGEMAKER_TFS_MAX_BATCH_SIZE'], type: integerUpTo(65_536), fallback: 8 },
    tfsBatchDelayMicroseconds: {
      variables: ['SAGEMAKER_TFS_BATCH_TIMEOUT_MICROS'],
      type: integerUpTo(3_600_000_000, 0),
      fallback: 1000,
    },
    tfsQueuedBatches: { variables: ['SAGEMAKER_TFS_MAX_ENQUEUED_BATCHES'], type: integerUpTo(2 ** 31 - 1) },
    tfsCodeBucket: { variables: ['SAGEMAKER_MULTI_MODEL_UNIVERSAL_BUCKET'], type: anyText },
    tfsCodePrefix: { variables: ['SAGEMAKER_MULTI_MODEL_UNIVERSAL_PREFIX'], type: anyText },
    tfsHandlerWorkers: { variables: ['SAGEMAKER_GUNICORN_WORKERS'], type: countOrAutomatic },
    tfsHandlerThreads: { variables: ['SAGEMAKER_GUNICORN_THREADS'], type: integerUpTo(1024), fallback: 1 },
  },
  timeouts: ['SAGEMAKER_GUNICORN_TIMEOUT_SECONDS', 'SAGEMAKER_NGINX_PROXY_READ_TIMEOUT_SECONDS'],
  pattern: /^SAGEMAKER_(TFS|GUNICORN|NGINX|MULTI_MODEL_UNIVERSAL)_/,
} as const satisfies ContainerVariables;

export type TensorflowSettings = ValuesOf<typeof TENSORFLOW_VARIABLES.settings>;

export const IN_TENSORFLOW_CONTAINER: Preinstalled = {
  ...IN_EVERY_CONTAINER,
  falcon: ['falcon'],
  gevent: ['gevent'],
  keras: ['tensorflow'],
  tensorflow_serving: ['tensorflow-serving-api'],
};
