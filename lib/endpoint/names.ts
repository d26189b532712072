import { createHash } from 'node:crypto';
import { ArnFormat, Names, Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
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
  return checkedName('endpointName', given);
}

/** Endpoints, variants and inference components have the same rule for their names. */
export function checkedName(prop: string, name: string): string {
  if (!Token.isUnresolved(name) && (name.length > MAX_LENGTH || !/^[a-z\d]([a-z\d-]*[a-z\d])?$/i.test(name)))
    throw new Error(`${prop} is ${quote(name)}; use up to ${MAX_LENGTH} letters, digits and inner hyphens`);
  return name;
}

/**
 * The name that the user gave, or one made from the endpoint's. A component's name is unique in the region, so the
 * component that replaces it on a renamed endpoint needs another.
 */
export function componentNameOf(scope: Construct, endpointName: string, given: string | undefined): string {
  if (given !== undefined) return checkedName('componentName', given);
  if (Token.isUnresolved(endpointName)) return endpointNameOf(scope, undefined);
  const { id } = scope.node;
  const whole = `${endpointName}-${id}`.toLowerCase();
  if (whole.length <= MAX_LENGTH && /^[a-z\d]+$/i.test(id)) return whole;
  const hash = createHash('sha256').update(`${endpointName}/${id}`).digest('hex').slice(0, 8);
  return `${whole.replace(/[^a-z\d-]/g, '').slice(0, MAX_LENGTH - hash.length - 1)}-${hash}`;
}

/** SageMaker puts an endpoint's name in lower case in its ARN. */
export function endpointArnOf(scope: Construct, name: string): string {
  const resourceName = Token.isUnresolved(name) ? name : name.toLowerCase();
  return Stack.of(scope).formatArn({ service: 'sagemaker', resource: 'endpoint', resourceName });
}

/** AWS does not document whether a component's ARN keeps the case of its name, so there may be two. */
export function componentArnsOf(scope: Construct, name: string): string[] {
  return [...new Set([name, Token.isUnresolved(name) ? name : name.toLowerCase()])].map((resourceName) =>
    Stack.of(scope).formatArn({ service: 'sagemaker', resource: 'inference-component', resourceName }),
  );
}

export function logGroupArn(scope: Construct, logGroupName: string): string {
  return Stack.of(scope).formatArn({
    service: 'logs',
    resource: 'log-group',
    resourceName: logGroupName,
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
}
