import { type PackEntry, packEntries } from '../../core/files/entries';
import type { AwsContainer } from '../../core/model/aws-container';
import type { ReadArchive } from '../preflight/read-archive';
import { rearrange } from './moves';
import { pytorchLayout, tensorflowLayout } from './script-layouts';
import { tritonLayout } from './triton-layout';

/**
 * Lays an archive out as one of AWS's containers requires, since those make no repairs. It must have passed the checks.
 */
export function entriesFor(
  container: AwsContainer,
  { files, description }: ReadArchive,
  program?: string,
): PackEntry[] {
  const layouts = {
    triton: () => tritonLayout(files, description, container),
    pytorch: () => pytorchLayout(files, description, program),
    tensorflow: () => tensorflowLayout(files, description, container),
  };
  return rearrange(packEntries(files), layouts[container.kind]());
}
