// What an endpoint writes: its volume, asynchronous answers and captured data.
import type { IRole, PolicyStatementProps } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import type { AsyncInferenceOptions, AsyncLocations, BucketLocation, DataCaptureOptions } from '../storage-options';
import { folderOf } from './bucket-folder';
import { attachPolicy, keyStatements } from './policy';
import { wholeWithin } from './ranges';
import { requireProp } from './report';

export interface Writer {
  readonly scope: Construct;
  readonly role: IRole;
  readonly config: CfnEndpointConfig;
  readonly endpointName: string;
}

function folderFor({ prefix }: BucketLocation, endpointName: string): string {
  return prefix === undefined ? `${endpointName}/` : folderOf(prefix);
}

/** For its own key, and its bucket's. */
function bucketKeyStatements({ bucket, encryptionKey }: BucketLocation): PolicyStatementProps[] {
  return keyStatements([encryptionKey, bucket.encryptionKey], 'Decrypt', 'Encrypt', 'GenerateDataKey');
}

export function asyncLocationsOf(options: AsyncInferenceOptions, endpointName: string): AsyncLocations {
  const folder = folderFor(options, endpointName);
  return {
    bucket: options.bucket,
    inputPrefix: `${folder}input/`,
    outputPrefix: `${folder}output/`,
    failurePrefix: `${folder}failure/`,
  };
}

/** What a caller of an asynchronous endpoint needs. `inner` keeps its requests to one folder of the inputs. */
export function asyncCallerStatements(
  options: AsyncInferenceOptions,
  endpointName: string,
  inner = '',
): PolicyStatementProps[] {
  const { bucket, inputPrefix, outputPrefix, failurePrefix } = asyncLocationsOf(options, endpointName);
  const objectsIn = (prefix: string) => bucket.arnForObjects(`${prefix}*`);
  return [
    // Without this, S3 reports a response that is not there yet as a lack of access.
    { actions: ['s3:ListBucket'], resources: [bucket.bucketArn] },
    { actions: ['s3:AbortMultipartUpload', 's3:PutObject'], resources: [objectsIn(inputPrefix + inner)] },
    { actions: ['s3:GetObject'], resources: [outputPrefix, failurePrefix].map(objectsIn) },
    ...bucketKeyStatements(options),
  ];
}

export function encryptVolume({ scope, role, config }: Writer, key: IKey): void {
  config.kmsKeyId = key.keyArn;
  const statements = keyStatements([key], 'CreateGrant', 'Decrypt', 'DescribeKey', 'GenerateDataKeyWithoutPlaintext');
  config.node.addDependency(attachPolicy(scope, 'VolumeAccess', role, statements));
}

export function answerThroughBucket(
  { scope, role, config, endpointName }: Writer,
  options: AsyncInferenceOptions,
): void {
  const { bucket, encryptionKey, successTopic, errorTopic } = options;
  requireProp(bucket !== undefined, 'asyncInference.bucket', '{ bucket }');
  const { inputPrefix, outputPrefix, failurePrefix } = asyncLocationsOf(options, endpointName);
  const objectsIn = (prefix: string) => bucket.arnForObjects(`${prefix}*`);
  const most = wholeWithin('asyncInference.maxConcurrentRequests', options.maxConcurrentRequests, 1, 1000);
  const topics = [successTopic, errorTopic].filter((topic) => topic !== undefined);
  config.asyncInferenceConfig = {
    clientConfig: most === undefined ? undefined : { maxConcurrentInvocationsPerInstance: most },
    outputConfig: {
      s3OutputPath: bucket.s3UrlForObject(outputPrefix),
      s3FailurePath: bucket.s3UrlForObject(failurePrefix),
      kmsKeyId: encryptionKey?.keyArn,
      notificationConfig:
        topics.length > 0 ? { successTopic: successTopic?.topicArn, errorTopic: errorTopic?.topicArn } : undefined,
    },
  };
  const statements = [
    { actions: ['s3:ListBucket'], resources: [bucket.bucketArn] },
    { actions: ['s3:GetObject'], resources: [objectsIn(inputPrefix)] },
    {
      actions: ['s3:AbortMultipartUpload', 's3:PutObject'],
      resources: [outputPrefix, failurePrefix].map(objectsIn),
    },
    ...bucketKeyStatements(options),
    ...topics.map(({ topicArn }) => ({ actions: ['sns:Publish'], resources: [topicArn] })),
    ...keyStatements(
      topics.map(({ masterKey }) => masterKey),
      'Decrypt',
      'GenerateDataKey',
    ),
  ];
  config.node.addDependency(
    attachPolicy(
      scope,
      'AsyncAccess',
      role,
      statements,
      'each request and each answer is an object of its own in these folders',
    ),
  );
}

export function captureData({ scope, role, config, endpointName }: Writer, options: DataCaptureOptions): void {
  const { bucket, encryptionKey, percent = 100, requests = true, answers = true } = options;
  requireProp(bucket !== undefined, 'dataCapture.bucket', '{ bucket }');
  if (!requests && !answers) throw new Error('dataCapture saves neither requests nor answers; remove it');
  const folder = folderFor(options, endpointName);
  config.dataCaptureConfig = {
    enableCapture: true,
    initialSamplingPercentage: wholeWithin('dataCapture.percent', percent, 0, 100),
    // SageMaker adds a slash of its own.
    destinationS3Uri: bucket.s3UrlForObject(folder.replace(/\/$/, '')),
    captureOptions: [...(requests ? ['Input'] : []), ...(answers ? ['Output'] : [])].map((captureMode) => ({
      captureMode,
    })),
    captureContentTypeHeader: { jsonContentTypes: ['application/json'], csvContentTypes: ['text/csv'] },
    kmsKeyId: encryptionKey?.keyArn,
  };
  const statement = { actions: ['s3:PutObject'], resources: [bucket.arnForObjects(`${folder}*`)] };
  config.node.addDependency(
    attachPolicy(
      scope,
      'CaptureAccess',
      role,
      [statement, ...bucketKeyStatements(options)],
      'SageMaker names the files in this folder',
    ),
  );
}
