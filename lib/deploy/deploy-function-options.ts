import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import type { IRole } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';

/**
 * Options for the Lambda function that sets an endpoint's log retention, guards its updates and runs its smoke test.
 */
export interface DeployFunctionOptions {
  /**
   * The role that the function runs as. It must trust `lambda.amazonaws.com`, and is granted what it needs. If the role
   * is immutable, a warning lists what it must allow.
   * @default - a new role
   */
  readonly role?: IRole;

  /**
   * The VPC that the function runs in, which need not be the endpoint's. The function must reach S3, CloudWatch Logs
   * and SageMaker from there, through a NAT gateway or VPC endpoints.
   * @default - Lambda's own network, even if the endpoint is in a VPC
   */
  readonly vpc?: IVpc;

  /**
   * The function's subnets: up to 16, none of them public.
   * @default - the private ones
   */
  readonly vpcSubnets?: SubnetSelection;

  /**
   * The function's security groups: up to 5. They must allow outbound HTTPS.
   * @default - a new group that allows all outbound traffic, if there is a VPC
   */
  readonly securityGroups?: ISecurityGroup[];

  /**
   * The KMS key that encrypts the function's environment variables and its own log group, but not the endpoint's log
   * group. CloudWatch Logs is added to the key's policy, unless the key is imported. An alias is refused.
   * @default - keys that AWS manages
   */
  readonly encryptionKey?: IKey;
}
