import { relative } from 'node:path';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import { STARTED_FIRST } from './tiers.mts';

/** On a fresh clone Vitest orders files by their size, which says little of their time. */
export class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rankOf = ({ moduleId }: TestSpecification) => {
      const index = STARTED_FIRST.indexOf(relative(this.ctx.config.root, moduleId));
      return index < 0 ? STARTED_FIRST.length : index;
    };
    return (await super.sort(files)).sort((a, b) => rankOf(a) - rankOf(b));
  }
}
