// The default timeouts of a container's start, by the rules in docs/health.md. SageMaker reports a failed start only
// when its timeout expires, so these are as short as is safe.
import type { Duration } from 'aws-cdk-lib';
import { formatOf } from '../../../core/formats/registry';
import type { StagedModel } from '../../../toolchain/packing/stage';
import { secondsWithin } from '../../common/ranges';

const [MIN_SECONDS, MAX_SECONDS] = [60, 3600];
const BASE_SECONDS = 300;
/** The allowance for a model's own code, which may do anything as it loads, such as download weights. */
const CODE_SECONDS = 300;
const INSTALL_SECONDS = 600;
/** The startup timeout of an archive in a bucket, whose size and needs synthesis cannot see. */
const UNSEEN_STARTUP_SECONDS = 1200;
/** These rates are pessimistic: gzip runs on one core, and a small instance has a slow volume. */
const BYTES_PER_SECOND = { download: 20e6, load: 50e6 };

export interface Timeouts {
  readonly containerStartupHealthCheckTimeoutInSeconds: number;
  readonly modelDataDownloadTimeoutInSeconds?: number;
}

export interface TimeoutProps {
  readonly startupTimeout?: Duration;
  readonly downloadTimeout?: Duration;
}

/** The timeouts of a container that downloads and loads nothing as it starts. */
export const TIMEOUTS_WITHOUT_LOAD: Timeouts = { containerStartupHealthCheckTimeoutInSeconds: BASE_SECONDS };

/** The timeouts of a container that downloads and loads an archive as it starts. One in a bucket is undefined here. */
export function timeoutsToLoad(
  archive: StagedModel | undefined,
  hasRequirementsInImage: boolean,
  isCodeUnseen: boolean,
): Timeouts {
  if (!archive) return timeouts(UNSEEN_STARTUP_SECONDS, MAX_SECONDS);
  const { models } = archive.description;
  const runsCode = models.map(formatOf).some((format) => format.runsCode || format.adapter.runsIn === 'python');
  const installs = models.some(
    ({ code, python }) => code?.installsPackages || (!hasRequirementsInImage && python?.requirements.lines.length),
  );
  // An archive or code that was not read may need anything, and a download takes as long as an install.
  const isUnread = models.length === 0 || isCodeUnseen || models.some(({ handler }) => handler?.download);
  const allowance = (runsCode || isUnread ? CODE_SECONDS : 0) + (installs || isUnread ? INSTALL_SECONDS : 0);
  return timeouts(
    roundToMinutes(BASE_SECONDS + allowance + archive.sizeBytes / BYTES_PER_SECOND.load),
    roundToMinutes(2 * BASE_SECONDS + archive.sizeBytes / BYTES_PER_SECOND.download),
  );
}

/** Replaces each default with the timeout that the user gave, if any. */
export function withGivenTimeouts(defaults: Timeouts, props: TimeoutProps): Timeouts {
  const given = (prop: keyof TimeoutProps) => secondsWithin(prop, props[prop], MIN_SECONDS, MAX_SECONDS);
  return timeouts(
    given('startupTimeout') ?? defaults.containerStartupHealthCheckTimeoutInSeconds,
    given('downloadTimeout') ?? defaults.modelDataDownloadTimeoutInSeconds,
  );
}

function timeouts(startup: number, download: number | undefined): Timeouts {
  return { containerStartupHealthCheckTimeoutInSeconds: startup, modelDataDownloadTimeoutInSeconds: download };
}

function roundToMinutes(seconds: number): number {
  return Math.min(Math.round(seconds / 60) * 60, MAX_SECONDS);
}
