import { ArnFormat, Names, Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { logGroupOf } from '../../core/base/platform';
import { quote } from '../../core/base/text';

const MAX_LENGTH = 63;

/**
 * The name that the user gave, or one made from the construct's path. CloudFormation could generate one, but the role
 * can be limited to this endpoint's logs only if the name is known first. Changing how it is made would replace users'
 * endpoints.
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

export function logGroupArn(scope: Construct, endpointName: string): string {
  return Stack.of(scope).formatArn({
    service: 'logs',
    resource: 'log-group',
    resourceName: logGroupOf(endpointName),
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
}
