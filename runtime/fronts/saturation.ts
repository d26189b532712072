const INTERVAL_MS = 1000;

/** Requests queue for the thread well before it is fully used. */
const MIN_UTILIZATION = 0.7;

/** With fewer requests in an interval, something else has kept the thread busy, such as a burst of loads. */
const MIN_REQUESTS = 50;

const INTERVALS_IN_A_ROW = 3;

/** Calls back whenever requests have kept the main thread busy for some seconds, until it returns true. */
export function watchSaturation(countRequests: () => number, relieve: () => boolean): void {
  let [usage, requests, streak] = [performance.eventLoopUtilization(), countRequests(), 0];
  const timer = setInterval(() => {
    const { utilization } = performance.eventLoopUtilization(usage);
    streak = utilization >= MIN_UTILIZATION && countRequests() - requests >= MIN_REQUESTS ? streak + 1 : 0;
    [usage, requests] = [performance.eventLoopUtilization(), countRequests()];
    if (streak >= INTERVALS_IN_A_ROW && relieve()) clearInterval(timer);
  }, INTERVAL_MS).unref();
}
