import { type Files, folder } from './files';
import { Program, type RunOptions, smserve } from './processes';

export function input(name: string, datatype: string, shape: number[], data: unknown) {
  return { name, datatype, shape, data };
}

/** A request with one FP32 row as `x`. */
export function row(...values: number[]) {
  return { inputs: [input('x', 'FP32', [1, values.length], values)] };
}

export function forModel(name: string) {
  return { 'x-amzn-sagemaker-custom-attributes': `model=${name}` };
}

export class Reply {
  constructor(
    readonly status: number,
    readonly headers: Headers,
    readonly bytes: Buffer,
  ) {}

  get text() {
    return this.bytes.toString();
  }

  get json() {
    return JSON.parse(this.text);
  }

  /** The data of each output, by name. */
  get outputs() {
    if (this.status !== 200) throw new Error(`the server answered ${this.status}: ${this.text}`);
    return Object.fromEntries(this.json.outputs.map(({ name, data }) => [name, data]));
  }

  /** The server-sent events, parsed. */
  get events() {
    return [...this.text.matchAll(/^data: (.*)\n\n/gm)].map(([, json]) => JSON.parse(json));
  }

  /** As in "400 INPUT_SHAPE: the message". */
  get failure() {
    return `${this.status} ${this.json.code}: ${this.json.error}`;
  }
}

/** A real `smserve serve`. */
export class Server extends Program {
  url = '';

  constructor(model: string | Files, options: RunOptions & { args?: string[] } = {}) {
    super(
      smserve('serve', typeof model === 'string' ? model : folder(model), ...(options.args ?? ['--port', '0'])),
      options,
    );
  }

  get logs() {
    return this.lines.map((line) => JSON.parse(line));
  }

  /** The log record that says how a model was loaded. */
  loaded(model: string) {
    return this.logs.find((record) => record.event === 'loaded' && record.model === model);
  }

  /** The names of the models loaded so far, sorted. */
  get loadedModels() {
    return this.logs.flatMap(({ event, model }) => (event === 'loaded' ? model : [])).sort();
  }

  async until(event: 'listening' | 'ready') {
    const [, port] = await this.waitFor(new RegExp(`"event":"${event}".*?"port":(\\d+)`));
    this.url = `http://127.0.0.1:${port}`;
    return this;
  }

  async request(method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    const raw =
      body === undefined || body instanceof Uint8Array
        ? body
        : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
    const response = await fetch(this.url + path, { method, body: raw, headers });
    return new Reply(response.status, response.headers, Buffer.from(await response.arrayBuffer()));
  }

  invoke(body: unknown, headers?: Record<string, string>) {
    return this.request('POST', '/invocations', body, headers);
  }
}

export function serve(model: string | Files, env?: RunOptions['env']) {
  return new Server(model, { env }).until('ready');
}

/** The last words of a server that must fail to start, as in "CONFIG_SYNTAX: the message". */
export async function startFailure(model: string | Files, env?: RunOptions['env']) {
  const server = new Server(model, { env });
  const started = server.until('ready').then(
    () => 'it started',
    () => server.exit,
  );
  const code = await Promise.race([server.exit, started]);
  if (code !== 1) throw new Error(`expected exit code 1, got: ${code}\n${server.stdout}${server.stderr}`);
  const last = server.logs.at(-1);
  return `${last.code}: ${last.msg}`;
}
