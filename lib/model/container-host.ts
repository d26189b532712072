import type { SettingName } from '../../core/settings/settings';
import type { Machine } from '../common/machine';

/** What a container needs to know about the way that it is hosted. */
export interface ContainerHost {
  readonly machine: Machine;
  /** Whether requests and responses pass through S3, so that the limit on a real-time payload does not apply. */
  readonly hasLargePayloads: boolean;
  /** The runtime settings that suit this hosting, such as its timeout. What the user sets overrides them. */
  readonly defaultSettings: Readonly<Partial<Record<SettingName, string>>>;
}
