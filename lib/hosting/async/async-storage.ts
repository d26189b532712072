// The bucket and the topics through which asynchronous inference passes requests and responses.
import type { PolicyStatementProps } from 'aws-cdk-lib/aws-iam';
import { bucketKeyStatements, folderFor } from '../../common/bucket-access';
import { attachPolicy, keyStatements } from '../../common/policy';
import { wholeWithin } from '../../common/ranges';
import { requireProp } from '../../common/report';
import type { EndpointResources } from '../../endpoint/resources';
import type { AsyncInferenceOptions, AsyncLocations } from './async-inference-options';

export function asyncLocationsOf(options: AsyncInferenceOptions, endpointName: string): AsyncLocations {
  const folder = folderFor(options, endpointName);
  return {
    bucket: options.bucket,
    inputPrefix: `${folder}input/`,
    outputPrefix: `${folder}output/`,
    failurePrefix: `${folder}failure/`,
  };
}

/** The access to S3 and KMS that a caller needs. `subfolder` limits where, among the inputs, it may put requests. */
export function asyncCallerStatements(
  options: AsyncInferenceOptions,
  endpointName: string,
  subfolder = '',
): PolicyStatementProps[] {
  const { bucket, inputPrefix, outputPrefix, failurePrefix } = asyncLocationsOf(options, endpointName);
  const objectsIn = (prefix: string) => bucket.arnForObjects(`${prefix}*`);
  return [
    // Without this, S3 reports a response that is not there yet as access denied.
    { actions: ['s3:ListBucket'], resources: [bucket.bucketArn] },
    { actions: ['s3:AbortMultipartUpload', 's3:PutObject'], resources: [objectsIn(inputPrefix + subfolder)] },
    { actions: ['s3:GetObject'], resources: [outputPrefix, failurePrefix].map(objectsIn) },
    ...bucketKeyStatements(options),
  ];
}

/** Makes the endpoint's config asynchronous, and lets the role read requests, write responses and notify the topics. */
export function configureAsyncInference(
  { endpoint, name, role, config }: EndpointResources,
  options: AsyncInferenceOptions,
): void {
  const { bucket, encryptionKey, successTopic, errorTopic } = options;
  requireProp(bucket !== undefined, 'asyncInference.bucket', '{ bucket }');
  const { inputPrefix, outputPrefix, failurePrefix } = asyncLocationsOf(options, name);
  const objectsIn = (prefix: string) => bucket.arnForObjects(`${prefix}*`);
  const maxConcurrent = wholeWithin('asyncInference.maxConcurrentRequests', options.maxConcurrentRequests, 1, 1000);
  const topics = [successTopic, errorTopic].filter((topic) => topic !== undefined);
  config.asyncInferenceConfig = {
    clientConfig: maxConcurrent === undefined ? undefined : { maxConcurrentInvocationsPerInstance: maxConcurrent },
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
      endpoint,
      'AsyncAccess',
      role,
      statements,
      'each request and each response is an object of its own in these folders',
    ),
  );
}
