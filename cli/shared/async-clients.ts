// The clients that only asynchronous inference needs. They are a bundle of their own, because the server is the same file
// as the command, and would otherwise parse 1.5 MB more at every start. `load-async-clients.ts` loads them.
export {
  CreateBucketCommand,
  GetObjectCommand,
  HeadBucketCommand,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
export { DescribeEndpointCommand, DescribeEndpointConfigCommand, SageMakerClient } from '@aws-sdk/client-sagemaker';
