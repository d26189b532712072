import { Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import type { Machine } from '../../common/machine';
import { warn } from '../../common/report';

/** Throws if the image is in another region, and warns if its tag says that it is for the other kind of processor. */
export function checkImageFits(scope: Construct, machine: Machine, region: string, uri: string): void {
  const stack = Stack.of(scope);
  if (region !== stack.region && !Token.isUnresolved(region + stack.region))
    throw new Error(
      `the image is in ${region} and the stack in ${stack.region}, and SageMaker pulls only within a region; use a copy there`,
    );
  const processor = /:.*-(cpu|gpu)\b/.exec(uri)?.[1];
  if (processor && (processor === 'gpu') !== machine.hasGpu)
    warn(
      scope,
      'imageProcessor',
      `the image is for the ${processor.toUpperCase()}, and ${machine.name} has ${machine.hasGpu ? 'a' : 'no'} GPU; choose the other image`,
    );
}
