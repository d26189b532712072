/**
 * One of AWS's serving containers, used in place of the bundled runtime. It is plain data, so it can cross processes.
 */
export interface AwsContainer {
  readonly kind: 'triton' | 'pytorch' | 'tensorflow';
  /** Triton's release, such as 25.04. */
  readonly version?: string;
  readonly isMultiModel: boolean;
}
