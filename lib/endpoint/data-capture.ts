import type { CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import type { Finding } from '../../core/base/findings';
import { bucketKeyStatements, folderFor } from '../common/bucket-access';
import { attachPolicy } from '../common/policy';
import { wholeWithin } from '../common/ranges';
import { requireProp } from '../common/report';
import type { DataCaptureOptions } from './data-capture-options';
import { refusedFeature } from './refused-feature';
import type { EndpointResources } from './resources';

/** Turns data capture on in the config, and lets the role write the captured files. */
export function captureData({ endpoint, name, role, config }: EndpointResources, options: DataCaptureOptions): void {
  const { bucket, encryptionKey, percent = 100, requests = true, answers: responses = true } = options;
  requireProp(bucket !== undefined, 'dataCapture.bucket', '{ bucket }');
  if (!requests && !responses) throw new Error('dataCapture saves neither requests nor responses; remove it');
  const folder = folderFor(options, name);
  config.dataCaptureConfig = {
    enableCapture: true,
    initialSamplingPercentage: wholeWithin('dataCapture.percent', percent, 0, 100),
    // SageMaker appends a slash itself, so a trailing one here would double it.
    destinationS3Uri: bucket.s3UrlForObject(folder.replace(/\/$/, '')),
    captureOptions: [...(requests ? ['Input'] : []), ...(responses ? ['Output'] : [])].map((captureMode) => ({
      captureMode,
    })),
    captureContentTypeHeader: { jsonContentTypes: ['application/json'], csvContentTypes: ['text/csv'] },
    kmsKeyId: encryptionKey?.keyArn,
  };
  const statement = { actions: ['s3:PutObject'], resources: [bucket.arnForObjects(`${folder}*`)] };
  config.node.addDependency(
    attachPolicy(
      endpoint,
      'CaptureAccess',
      role,
      [statement, ...bucketKeyStatements(options)],
      'SageMaker names the files in this folder',
    ),
  );
}

export function dataCaptureFindings({ dataCaptureConfig, asyncInferenceConfig }: CfnEndpointConfig): Finding[] {
  if (!dataCaptureConfig || !asyncInferenceConfig) return [];
  const fix = 'remove it: the bucket has the requests and responses already';
  return [refusedFeature('data capture', 'an asynchronous endpoint', fix)];
}
