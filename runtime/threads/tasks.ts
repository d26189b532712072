// These tasks run on helper threads, because on the main thread they would delay health checks and other requests.
import type { DescribeOptions } from '../../core/archive/describe';
import type { ArchiveDescription } from '../../core/model/description';
import { decodeRequest } from '../protocol/decode';
import { decompress } from '../protocol/decompress';
import { encodeResponse } from '../protocol/encode';
import { decodeGenerateRequest, encodeGenerated } from '../protocol/generate';

export const TASKS = {
  decompress,
  decodeRequest,
  decodeGenerateRequest,
  encodeResponse,
  encodeGenerated,
  async describe(root: string, options: DescribeOptions): Promise<ArchiveDescription> {
    // This is imported only when it is used, because its parsers would double the memory of every thread.
    const { describeArchive, listArchive } = await import('../../core/archive/describe.js');
    return describeArchive(listArchive(root, options), options);
  },
};

export type Tasks = typeof TASKS;
