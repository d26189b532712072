import { quote } from '../../../core/base/text';
import type { KnownArchive } from '../../../toolchain/image/plan';
import {
  type ArchiveAsset,
  type ArchiveLocation,
  type ServedArchives,
  type SmokeTestTargets,
  s3UriOf,
} from './served-archives';
import { type Timeouts, timeoutsToLoad } from './timeouts';

/** One archive, which each instance downloads and loads before it reports healthy. */
export class SingleArchive implements ServedArchives {
  readonly assets?: readonly ArchiveAsset[];
  readonly loadsAtStart = true;
  readonly preloadedTargets = [];
  readonly maxMemoryPercent = 90;

  /** A location that is a prefix holds the archive's files uncompressed. With none, the container finds its own model. */
  constructor(
    readonly location: ArchiveLocation | undefined,
    readonly asset?: ArchiveAsset,
    readonly unseen?: KnownArchive,
  ) {
    this.assets = asset && [asset];
  }

  get containerProperties(): ServedArchives['containerProperties'] {
    if (!this.location) return { mode: 'SingleModel' };
    const s3Uri = s3UriOf(this.location);
    const s3DataSource = { s3Uri, s3DataType: 'S3Prefix', compressionType: 'None' };
    const data = this.location.isPrefix ? { modelDataSource: { s3DataSource } } : { modelDataUrl: s3Uri };
    return { mode: 'SingleModel', ...data };
  }

  defaultTimeouts(hasRequirementsInImage: boolean, isCodeUnseen = false): Timeouts {
    const timeouts = timeoutsToLoad(this.asset, hasRequirementsInImage, isCodeUnseen);
    return this.location ? timeouts : { ...timeouts, modelDataDownloadTimeoutInSeconds: undefined };
  }

  smokeTestTargets([sampled]: readonly string[]): SmokeTestTargets {
    if (sampled !== undefined)
      throw new Error(
        `a sample names the target model ${quote(sampled)}, which is not in models; this endpoint has one archive, so use customAttributes: 'model=NAME'`,
      );
    return { targetModels: [undefined], listsBucket: false };
  }

  configFindings(): [] {
    return [];
  }

  alarms(): [] {
    return [];
  }

  graphs(): [] {
    return [];
  }
}
