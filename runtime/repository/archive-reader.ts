import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { type CodeInBucket, codeLocationOf, isLeftOver, openCode } from '../../core/archive/code-location';
import { describeOptionsOf } from '../../core/archive/describe';
import type { OpenedModel } from '../../core/archive/unpack';
import { messageOf, ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { diskFull, isDiskFull, temporaryStorage } from '../../core/files/storage';
import { type Temporary, temporaryFolder } from '../../core/files/temporary';
import type { ArchiveDescription, ModelDescription } from '../../core/model/description';
import { BUNDLE_DIRECTORY } from '../base/bundle';
import type { Logger } from '../base/logger';
import { run } from '../installing/install';
import type { Resources } from '../pool/resources';

/** Describes an endpoint's archives, each together with the code that is kept apart from them, if there is any. */
export class ArchiveReader {
  private code?: Promise<OpenedModel | undefined>;
  private downloaded?: Temporary;

  constructor(
    private readonly resources: Resources,
    private readonly log: Logger,
  ) {}

  async describe(root: string): Promise<ArchiveDescription> {
    const [{ threads }, settings] = [this.resources, describeOptionsOf(this.resources.settings)];
    this.code ??= this.open();
    let code: OpenedModel | undefined;
    try {
      code = await this.code;
    } catch (failure) {
      // The next load tries again. An archive that is whole without that code is served meanwhile.
      this.code = undefined;
      if (this.resources.settings.codeRequired && !settings.multiModel) throw failure;
      const description = await threads.run('describe', root, settings).catch(() => Promise.reject(failure));
      const needsCode = ({ handler, problem }: ModelDescription) =>
        problem || (handler && !handler.script && !handler.module);
      if (description.models.every(needsCode)) throw failure;
      this.log.warn({ event: 'notice' }, `serving the archive as it is: ${messageOf(failure)}`);
      return description;
    }
    return threads.run('describe', root, { ...settings, codeFolder: code?.directory });
  }

  async close(): Promise<void> {
    await (await this.code?.catch(() => undefined))?.close();
    await this.downloaded?.remove();
  }

  private async open(): Promise<OpenedModel | undefined> {
    const location = codeLocationOf(this.resources.settings);
    if (!location) return undefined;
    if (isLeftOver(location)) {
      this.log.warn(
        { event: 'notice' },
        `serving the archive as it is: the code ${quote(String(location))} does not exist`,
      );
      return undefined;
    }
    return openCode(typeof location === 'string' ? location : await this.download(location));
  }

  private async download({ bucket, key }: CodeInBucket): Promise<string> {
    await this.downloaded?.remove();
    this.downloaded = temporaryFolder(temporaryStorage(), 'smserve-code-');
    const folder = this.downloaded.path;
    try {
      await run(process.execPath, [join(BUNDLE_DIRECTORY, 's3-download.js'), bucket, key, folder]);
      if (readdirSync(folder).length === 0) throw new Error('there is nothing under that prefix');
    } catch (error) {
      await this.downloaded.remove();
      if (isDiskFull(error)) throw diskFull({ ...temporaryStorage(), code: 'LOAD_FAILED' }, error);
      const fix = "check the address and the role's access, or give a local copy as the code prop or --code";
      const cause = `cannot download the code ${quote(`s3://${bucket}/${key}`)} (${messageOf(error)})`;
      throw new ServingError('LOAD_FAILED', `${cause}; ${fix}`, { cause: error });
    }
    return /(^$|\/$|\.py$)/.test(key) ? folder : join(folder, basename(key));
  }
}
