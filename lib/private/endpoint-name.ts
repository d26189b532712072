import { Names, Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { quote } from '../../core/base/text';

const MAX_LENGTH = 63;

/**
 * The user's name, or one made from the construct's path. CloudFormation could invent one, but the role needs it
 * beforehand to be limited to this endpoint's logs. Changing how it is made would replace users' endpoints.
 */
export function endpointNameOf(scope: Construct, given: string | undefined): string {
  if (given === undefined) {
    const unique = Names.uniqueResourceName(scope, {
      maxLength: MAX_LENGTH,
      separator: '-',
      allowedSpecialCharacters: '-',
    });
    return unique.toLowerCase().replace(/^-+/, '');
  }
  if (!Token.isUnresolved(given) && (given.length > MAX_LENGTH || !/^[a-z\d]([a-z\d-]*[a-z\d])?$/i.test(given))) {
    throw new Error(`endpointName is ${quote(given)}; use up to ${MAX_LENGTH} letters, digits and inner hyphens`);
  }
  return given;
}

/** SageMaker puts an endpoint's name in lower case in its ARN. */
export function endpointArnOf(scope: Construct, name: string): string {
  const resourceName = Token.isUnresolved(name) ? name : name.toLowerCase();
  return Stack.of(scope).formatArn({ service: 'sagemaker', resource: 'endpoint', resourceName });
}
