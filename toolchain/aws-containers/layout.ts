import { type PackEntry, packEntries } from '../../core/files/entries';
import type { AwsContainer } from '../../core/model/aws-container';
import type { ReadArchive } from '../preflight/read-archive';
import { rearrange } from './moves';
import { pytorchLayout, tensorflowLayout } from './script-layouts';
import { tritonLayout } from './triton-layout';

/** The archive with its repairs made, since AWS's containers make none. It must have passed their checks. */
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
