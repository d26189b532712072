/** One of AWS's serving containers, in place of the bundled runtime. It is plain data. */
export interface AwsContainer {
  readonly kind: 'triton' | 'pytorch' | 'tensorflow';
  /** Triton's release, such as 25.04. */
  readonly version?: string;
  readonly isMultiModel: boolean;
}
