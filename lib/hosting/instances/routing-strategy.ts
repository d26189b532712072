/** How SageMaker chooses the instance, or the copy of an inference component, that gets a request. */
export enum RoutingStrategy {
  /** Any of them, at random. */
  RANDOM = 'RANDOM',

  /** The one with the fewest requests in flight. It lowers latency where some requests take far longer than others. */
  LEAST_OUTSTANDING_REQUESTS = 'LEAST_OUTSTANDING_REQUESTS',
}
