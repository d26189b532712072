/** The releases that AWS has published as `sagemaker-tritonserver`, oldest first, each with its TensorRT. */
export const TRITON_RELEASES: ReadonlyMap<string, string> = new Map([
  ['21.08', '8.0.1'],
  ['22.05', '8.2.5'],
  ['22.07', '8.4.1'],
  ['22.10', '8.5.0'],
  ['22.12', '8.5.1'],
  ['23.02', '8.5.3'],
  ['23.03', '8.5.3'],
  ['23.12', '8.6.1'],
  ['24.01', '8.6.1'],
  ['24.03', '8.6.3'],
  ['24.05', '10.0.1'],
  ['24.09', '10.4.0'],
  ['25.04', '10.9.0'],
  ['25.09', '10.13.3'],
  ['26.03', '10.16'],
  ['26.04', '10.16'],
  ['26.05', '10.16'],
]);

/** Earlier releases are in ECR accounts of their own, and our list of those accounts may be incomplete. */
export const FIRST_TRITON_IN_USUAL_ACCOUNTS = '23.12';
