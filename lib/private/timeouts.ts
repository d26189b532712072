// A failed start is reported only when its time is up, so these are as short as is safe. docs/health.md has the rules.
import { formatOf } from '../../core/formats/registry';
import type { EndpointBaseProps } from '../endpoint-props';
import { secondsWithin } from './ranges';
import type { ServedModels } from './served-models';

const [SHORTEST, LONGEST] = [60, 3600];
const BASE_SECONDS = 300;
/** Code may do anything as it loads, such as download weights. */
const CODE_SECONDS = 300;
const INSTALL_SECONDS = 600;
const UNSEEN_STARTUP_SECONDS = 1200;
/** Slow ones: gzip on one core, and a small instance's volume. */
const BYTES_PER_SECOND = { download: 20e6, load: 50e6 };

export interface Timeouts {
  readonly containerStartupHealthCheckTimeoutInSeconds: number;
  readonly modelDataDownloadTimeoutInSeconds?: number;
}

/** `hasRequirementsInImage` is false where the container installs them as it starts. */
export function timeoutsOf(
  props: EndpointBaseProps,
  { archives, isMultiModel }: ServedModels,
  hasRequirementsInImage: boolean,
): Timeouts {
  const startup = secondsWithin('startupTimeout', props.startupTimeout, SHORTEST, LONGEST);
  const download = secondsWithin('downloadTimeout', props.downloadTimeout, SHORTEST, LONGEST);
  const given = (containerStartupHealthCheckTimeoutInSeconds: number, otherwise?: number) => ({
    containerStartupHealthCheckTimeoutInSeconds: startup ?? containerStartupHealthCheckTimeoutInSeconds,
    modelDataDownloadTimeoutInSeconds: download ?? otherwise,
  });
  // A multi-model endpoint downloads and loads nothing at start.
  if (isMultiModel) return given(BASE_SECONDS);
  const [archive] = archives ?? [];
  if (!archive) return given(UNSEEN_STARTUP_SECONDS, LONGEST);

  const { models } = archive.description;
  const runsCode = models.some(
    ({ backend }) => formatOf({ backend }).runsCode || formatOf({ backend }).adapter.runsIn === 'python',
  );
  const installs = models.some(
    ({ code, python }) => code?.installsPackages || (!hasRequirementsInImage && python?.requirements.lines.length),
  );
  const needs = (runsCode ? CODE_SECONDS : 0) + (installs ? INSTALL_SECONDS : 0);
  return given(
    inMinutes(BASE_SECONDS + needs + archive.sizeBytes / BYTES_PER_SECOND.load),
    inMinutes(2 * BASE_SECONDS + archive.sizeBytes / BYTES_PER_SECOND.download),
  );
}

function inMinutes(seconds: number): number {
  return Math.min(Math.round(seconds / 60) * 60, LONGEST);
}
