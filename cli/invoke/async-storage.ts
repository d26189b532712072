// Finds the S3 that an asynchronous endpoint uses, and the folder in it that takes requests.
import type { S3Client } from '@aws-sdk/client-s3';
import { messageOf, ServingError } from '../../core/base/errors';
import { type AwsOptions, clientConfig, isLoopback, lacksAwsSetup } from '../shared/aws';
import { WRONG_INFERENCE_TYPE } from '../shared/limits';
import { asyncClients } from '../shared/load-async-clients';
import { type LocalStorage, standInClient, standInUrl, storagePathOf } from '../shared/s3';

export interface AsyncStorage {
  readonly s3: S3Client;
  /** The address of the server that stands in for S3, if one does. */
  readonly standIn?: string;
  inputPath(): Promise<string>;
}

/** A call to an emulator never has its objects on AWS, whichever way the emulator's address was given. */
export async function storageOf(endpoint: string, aws: AwsOptions, s3Flag: string | undefined): Promise<AsyncStorage> {
  const url = aws.endpointUrl || process.env.AWS_ENDPOINT_URL_SAGEMAKER_RUNTIME || process.env.AWS_ENDPOINT_URL;
  const given = standInUrl(s3Flag);
  if (!isLoopback(url)) {
    // An address of the Runtime API on AWS, such as a VPC endpoint's, serves no other API.
    const { region } = aws;
    const { S3Client } = asyncClients();
    const standIn = s3Flag && given;
    const s3 = standIn ? standInClient(standIn) : new S3Client({ region, followRegionRedirects: true });
    return { s3, standIn, inputPath: () => describeInputPath(endpoint, { region }) };
  }
  const local = await askEmulator(url, endpoint);
  const standIn = s3Flag ?? local?.s3Url ?? given ?? url;
  return {
    s3: standInClient(standIn),
    standIn,
    inputPath: async () => local?.inputPath ?? describeInputPath(endpoint, { ...aws, endpointUrl: url }),
  };
}

/** It is undefined for an emulator other than ours, such as moto or LocalStack, which serves all APIs at one address. */
async function askEmulator(url: string, endpoint: string): Promise<LocalStorage | undefined> {
  const response = await fetch(new URL(storagePathOf(encodeURIComponent(endpoint)), url)).catch((error: Error) =>
    Promise.reject(error.cause ?? error),
  );
  const answer = (await response.json().catch(() => undefined)) as (LocalStorage & { Message?: string }) | undefined;
  if (answer?.Message && [400, 503].includes(response.status)) throw new Error(answer.Message);
  return answer?.s3Url ? answer : undefined;
}

/** The constructs put `input/` beside `output/`, and let the endpoint read only there. */
async function describeInputPath(EndpointName: string, aws: AwsOptions): Promise<string> {
  const { DescribeEndpointCommand, DescribeEndpointConfigCommand, SageMakerClient } = asyncClients();
  const client = new SageMakerClient(clientConfig(aws));
  const fix = 'give a folder that it may read with --upload-to s3://BUCKET/FOLDER/';
  const config = await client
    .send(new DescribeEndpointCommand({ EndpointName }))
    .then(({ EndpointConfigName }) => client.send(new DescribeEndpointConfigCommand({ EndpointConfigName })))
    .catch((error: unknown) => {
      if (lacksAwsSetup(error)) throw error;
      throw new ServingError('USAGE', `cannot look up the endpoint's bucket (${messageOf(error)}); ${fix}`, {
        cause: error,
      });
    })
    .finally(() => client.destroy());
  const outputPath = config.AsyncInferenceConfig?.OutputConfig?.S3OutputPath;
  if (!config.AsyncInferenceConfig) throw new Error(`Endpoint ${EndpointName} ${WRONG_INFERENCE_TYPE}.`);
  if (outputPath?.endsWith('/output/')) return outputPath.replace(/output\/$/, 'input/');
  throw new ServingError(
    'USAGE',
    `this package did not make the endpoint, so its folder for requests is unknown; ${fix}`,
  );
}
