// A well-behaved client of one URL, in a process of its own so that the test's busy one does not delay it. It runs until
// SIGTERM, and then prints what it saw.
import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const [url] = process.argv.slice(2);
const seen = { times: [], errors: [] };
let isStopping = false;
process.on('SIGTERM', () => {
  isStopping = true;
});

function send(options, body) {
  return new Promise((resolve, reject) => {
    const read = async (response) => resolve({ status: response.statusCode, body: await text(response).catch(String) });
    request(url, options, read).on('error', reject).end(body);
  });
}

async function repeat(work) {
  for (let turn = 0; !isStopping; turn++) {
    const start = performance.now();
    await work(turn).catch((error) => seen.errors.push(error.message.slice(0, 300)));
    seen.times.push(performance.now() - start);
    await sleep(20);
  }
}

/** Each ping has a new connection, which must be accepted among all the others. */
async function ping() {
  const { status, body } = await send({ agent: false });
  if (status !== 200) throw new Error(`/ping: ${status} ${body}`);
}

const agent = new Agent({ keepAlive: true });

/** Every tenth request is large enough to need a helper thread and a share of memory. */
async function call(turn) {
  const data = Array.from({ length: turn % 10 ? 3 : 40_000 }, (_, index) => turn + index);
  const sent = JSON.stringify({ inputs: [{ name: 'x', datatype: 'FP32', shape: [1, data.length], data }] });
  const { status, body } = await send({ method: 'POST', agent }, sent);
  if (status !== 200 || `${JSON.parse(body).outputs[0].data}` !== `${data.map((value) => 2 * value)}`)
    throw new Error(`${status} ${body}`);
}

console.log('started');
await Promise.all((url.endsWith('/ping') ? [ping] : [call, call, call, call]).map(repeat));
console.log(JSON.stringify(seen));
agent.destroy();
