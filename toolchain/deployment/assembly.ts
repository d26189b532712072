/** The key under an endpoint's CloudFormation `Metadata` where the constructs leave notes for `smserve local`. */
export const ENDPOINT_METADATA_KEY = 'cdk-sagemaker-serving';

/** An added variant or an inference component has these on its model, and the first variant on the endpoint. */
export interface EndpointMetadata {
  /** The id of the construct, which is a short name for the endpoint on a laptop. */
  readonly constructId: string;
  /** The settings that the image is built with, so that `smserve local` installs the same packages. */
  readonly imageVariables?: Readonly<Record<string, string>>;
  /** Which of AWS's containers it runs, if not the bundled one. */
  readonly awsContainer?: string;
  /** Set where it runs a server that we do not know, for which nothing can stand in. */
  readonly hasOtherServer?: true;
}
