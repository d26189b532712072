import type { Finding } from '../../core/base/findings';
import type { SettingName } from '../../core/settings/settings';
import type { Instance } from '../../toolchain/preflight/instance';
import type { ResourceNeeds } from '../../toolchain/preflight/resource-needs';
import type { Machine } from '../common/machine';

type InferredSettings = Readonly<Partial<Record<SettingName, string>>>;

/** Estimates what the archive needs of the most that it could be given. It is undefined if the archive cannot be read. */
export type NeedsEstimator = (most: Instance) => ResourceNeeds | undefined;

/** The share of hardware that a container gets. */
export interface Allotment {
  readonly machine: Machine;
  /** The settings that keep this package's server within that share. */
  readonly settings?: InferredSettings;
  /** The workers that the share holds, which AWS's containers are told too. */
  readonly workersPerVcpu?: number;
  readonly findings?: readonly Finding[];
}

/** What a container needs to know about the way that it is hosted. */
export interface ContainerHost {
  /** The hardware that archives are checked against. With `allot`, it is the most that the container could get. */
  readonly machine: Machine;
  /** The hardware that SageMaker uses where it has none of `machine` free. */
  readonly fallbacks?: readonly Machine[];
  /** Whether requests and responses pass through S3, so that the limit on a real-time payload does not apply. */
  readonly hasLargePayloads: boolean;
  readonly isServerless?: boolean;
  /** The runtime settings that suit this hosting, such as its timeout. What the user sets overrides them. */
  readonly defaultSettings: InferredSettings;

  /** Chooses the container's share, once its archive has been read. Without it, the container has all of `machine`. */
  allot?(estimate: NeedsEstimator): Allotment;
}
