import type { Construct } from 'constructs';
import { nearMatches, quote } from '../../../core/base/text';
import { INSTANCE_TYPES } from '../../../toolchain/preflight/instance-table';
import { requireProp, warn } from '../../common/report';
import type { InstanceType } from './instance-type';

/** Throws if the prop is missing or is not an `InstanceType`, and warns of a type that is not in the table. */
export function checkInstanceType(scope: Construct, instanceType: InstanceType): void {
  requireProp(typeof instanceType?.family === 'string', 'instanceType', "InstanceType.of('ml.g5.xlarge')");
  const { isKnown, name, hasGpu } = instanceType;
  if (isKnown) return;
  const [near] = nearMatches(name, [...INSTANCE_TYPES.keys()]);
  warn(
    scope,
    'unknownInstanceType',
    `${name} is not a known instance type, so it gets the ${hasGpu ? 'CUDA' : 'CPU'} image by its name alone${near ? `; the nearest known type is ${quote(near)}` : ''}`,
  );
}
