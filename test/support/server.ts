import { connect } from 'node:net';
import { join } from 'node:path';
import { type Files, folder, onCleanup } from './files';
import { Program, type RunOptions, smserve } from './processes';

export function input(name: string, datatype: string, shape: number[], data: unknown) {
  return { name, datatype, shape, data };
}

/** A request with one FP32 row as `x`. */
export function row(...values: number[]) {
  return { inputs: [input('x', 'FP32', [1, values.length], values)] };
}

/** Builds a request for the ONNX model `divide`. */
export function division(a: number, b: number) {
  return { inputs: [input('a', 'INT32', [1, 1], [a]), input('b', 'INT32', [1, 1], [b])] };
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

  /** An error response as one line, such as "400 INPUT_SHAPE: the message". */
  get failure() {
    return `${this.status} ${this.json.code}: ${this.json.error}`;
  }
}

export interface ServerOptions extends RunOptions {
  args?: string[];
  maxDescriptors?: number;
}

/** A real `smserve serve`. */
export class Server extends Program {
  url = '';

  constructor(model: string | Files, options: ServerOptions = {}) {
    const { args = ['--port', '0'], maxDescriptors } = options;
    const limited = maxDescriptors ? ['sh', '-c', `ulimit -n ${maxDescriptors} && exec "$@"`, 'sh'] : [];
    super([...limited, ...smserve('serve', typeof model === 'string' ? model : folder(model), ...args)], options);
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

  /** Opens a connection that is closed after the file's last test. */
  connect() {
    const socket = connect(Number(new URL(this.url).port), '127.0.0.1').on('error', () => {});
    onCleanup(() => socket.destroy());
    return socket;
  }

  /** Sends a request on a connection of its own, and reads none of the response. */
  postUnread(path: string, body: unknown) {
    const [socket, text] = [this.connect(), JSON.stringify(body)];
    socket.write(`POST ${path} HTTP/1.1\r\nHost: a\r\nContent-Length: ${text.length}\r\n\r\n${text}`);
    return socket.pause();
  }

  async ping() {
    return (await this.request('GET', '/ping')).status;
  }

  /** The value of the sample that begins so, as in `name{label="value"`. */
  async metric(start: string) {
    const line = (await this.request('GET', '/metrics')).text.split('\n').find((each) => each.startsWith(start));
    return line === undefined ? undefined : Number(line.split(' ').at(-1));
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

/** A multi-model server, with the platform's calls. Each archive is a folder of `root`. */
export async function serveMany(root: string, env?: RunOptions['env'], options?: ServerOptions) {
  const server = await new Server(root, { ...options, env: { SAGEMAKER_MULTI_MODEL: 'true', ...env } }).until('ready');
  return {
    server,
    load: (name: string, archive = name) =>
      server.request('POST', '/models', { model_name: name, url: join(root, archive) }),
    unload: (name: string) => server.request('DELETE', `/models/${name}`),
    invoke: (name: string, body: unknown = row(1)) => server.request('POST', `/models/${name}/invoke`, body),
  };
}
