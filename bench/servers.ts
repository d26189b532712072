// Starts the servers, each on loopback with its logging off, and reads what their processes use.
import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { delimiter, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { IMAGE_NODE } from '../scripts/setup/image-node.mjs';
import { BUNDLE, newFolder, TORCH, writeFiles } from './files';

const MICROSECONDS_PER_TICK = 10_000;

export class Server {
  private readonly child: ChildProcess;
  private output = '';

  constructor(
    readonly origin: string,
    /** The path to which inference requests are sent. */
    readonly path: string,
    [program = '', ...args]: readonly string[],
    env: NodeJS.ProcessEnv = {},
  ) {
    this.child = spawn(program, args, {
      env: { ORT_DISABLE_TELEMETRY: '1', ...process.env, ...env },
      cwd: newFolder(),
    });
    for (const stream of [this.child.stdout, this.child.stderr])
      stream?.on('data', (chunk) => {
        this.output = (this.output + chunk).slice(-4000);
      });
    this.child.on('error', ({ message }) => {
      this.output = message;
    });
  }

  async untilOk(path: string): Promise<this> {
    while (!(await fetch(this.origin + path).catch(() => undefined))?.ok) {
      if (this.child.exitCode !== null) throw new Error(`${this.child.spawnfile} ended:\n${this.output}`);
      await sleep(50);
    }
    return this;
  }

  /** The CPU time used so far by all of its processes, and by the main thread of the first. */
  get cpuMicroseconds(): { all: number; front: number } {
    const of = (path: string) => {
      const [user = 0, system = 0] = statOf(path).slice(11, 13).map(Number);
      return (user + system) * MICROSECONDS_PER_TICK;
    };
    return { all: sum(this.pids.map(of)), front: Number(readProc(`${this.child.pid}/schedstat`).split(' ')[0]) / 1000 };
  }

  /** The proportional set size, which counts a shared page once, plus smserve's shared memory, which nothing maps. */
  get megabytes(): number {
    const sizes = this.pids.map((pid) => Number(/^Pss:\s+(\d+)/m.exec(readProc(`${pid}/smaps_rollup`))?.[1] ?? 0));
    const folder = `/proc/${this.child.pid}/fd`;
    const shared = readdirSync(folder)
      .map((name) => join(folder, name))
      .filter(isSharedMemory);
    return (sum(sizes) + sum(shared.map((path) => statSync(path).blocks / 2))) / 1024;
  }

  async stop(): Promise<void> {
    const pids = this.pids;
    for (const pid of pids) {
      try {
        process.kill(Number(pid), 'SIGKILL');
      } catch {
        // The process has already exited with its parent.
      }
    }
    if (this.child.exitCode === null) await once(this.child, 'exit');
  }

  private get pids(): string[] {
    const parents = readdirSync('/proc').flatMap((pid) => (/^\d+$/.test(pid) ? [[pid, statOf(pid)[1]] as const] : []));
    const tree = [String(this.child.pid)];
    for (const member of tree) tree.push(...parents.filter(([, parent]) => parent === member).map(([pid]) => pid));
    return tree;
  }
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

function isSharedMemory(descriptor: string): boolean {
  try {
    return readlinkSync(descriptor).startsWith('/dev/shm/smserve');
  } catch {
    // It was a connection, which has closed.
    return false;
  }
}

function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'utf8');
  } catch {
    return '';
  }
}

/** Returns the fields of a /proc stat file that follow the program's name. */
function statOf(path: string): string[] {
  return readProc(`${path}/stat`).split(') ').at(-1)?.split(' ') ?? [];
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

export async function startOurs(folder: string, env: NodeJS.ProcessEnv = {}, bundle = BUNDLE): Promise<Server> {
  const port = await freePort();
  const command = [IMAGE_NODE, join(bundle, 'smserve.js'), 'serve', folder, '--port', String(port)];
  const variables = {
    SMSERVE_CACHE_DIR: resolve('.cache/smserve'),
    SMSERVE_PYTHON: resolve('.cache/python'),
    SMSERVE_LOG_LEVEL: 'error',
    ...env,
  };
  return new Server(`http://127.0.0.1:${port}`, '/invocations', command, variables).untilOk('/ping');
}

/** Starts Triton. Without `model`, it runs in explicit mode and loads nothing until it is told to. */
export async function startTriton(program: string, folder: string, model?: string): Promise<Server> {
  const port = await freePort();
  // Triton rejects the flags of any protocol that it was built without.
  const help = execFileSync('sh', ['-c', '"$0" --help 2>&1; true', program], { encoding: 'utf8' });
  const off = ['--allow-grpc', '--allow-metrics'].filter((flag) => help.includes(flag)).map((flag) => `${flag}=false`);
  const flags = [
    `--model-repository=${folder}`,
    '--http-address=127.0.0.1',
    `--http-port=${port}`,
    '--log-info=false',
    ...off,
  ];
  const command = [program, ...flags, ...(model ? [] : ['--model-control-mode=explicit'])];
  return new Server(`http://127.0.0.1:${port}`, `/v2/models/${model}/infer`, command).untilOk('/v2/health/ready');
}

/** Starts the serving code of one of AWS's containers. docs/performance.md says what `environment` must hold. */
export async function startContainer(environment: string, folder: string): Promise<Server> {
  const port = String(await freePort());
  const command = [join(environment, 'bin/serve-model'), folder, port];
  return new Server(`http://127.0.0.1:${port}`, '/invocations', command).untilOk('/ping');
}

/** A minimal version of the handler that AWS's PyTorch toolkit puts between TorchServe and a user's script. */
const TOOLKIT_HANDLER = `import json, os, sys, torch
def handle(requests, context):
    global model, script
    if requests is None:
        folder = context.system_properties["model_dir"]
        sys.path.insert(0, os.path.join(folder, "code"))
        import inference as script
        model = script.model_fn(folder).eval()
        return None
    with torch.no_grad():
        return [json.dumps(script.output_fn(model(script.input_fn(each["body"], "")), "")[0]) for each in requests]
`;

/** Starts TorchServe, which needs Java on the PATH. */
export async function startTorchserve(folder: string, env: NodeJS.ProcessEnv = {}): Promise<Server> {
  const [port, ...others] = [await freePort(), await freePort(), await freePort(), await freePort(), await freePort()];
  const manifest = {
    runtime: 'python',
    archiverVersion: '0.12.0',
    model: { modelName: 'm', modelVersion: '1', handler: 'toolkit.py' },
  };
  writeFiles(folder, { 'toolkit.py': TOOLKIT_HANDLER, 'MAR-INF/MANIFEST.json': JSON.stringify(manifest) });
  const properties = `inference_address=http://127.0.0.1:${port}\nmanagement_address=http://127.0.0.1:${others[0]}\nmetrics_address=http://127.0.0.1:${others[1]}
grpc_inference_port=${others[2]}\ngrpc_management_port=${others[3]}\ndisable_system_metrics=true\n`;
  const settings = newFolder((each) =>
    writeFiles(each, {
      'config.properties': properties,
      'log.xml': '<Configuration><Loggers><Root level="error"/></Loggers></Configuration>',
    }),
  );
  const flags = [
    '--foreground',
    '--ncs',
    '--disable-token-auth',
    '--ts-config',
    join(settings, 'config.properties'),
    '--log-config',
    join(settings, 'log.xml'),
  ];
  const command = [
    join(TORCH, 'bin/torchserve'),
    '--start',
    ...flags,
    '--model-store',
    settings,
    '--models',
    `m=${folder}`,
  ];
  const variables = {
    PATH: join(TORCH, 'bin') + delimiter + process.env.PATH,
    TEMP: settings,
    TMPDIR: settings,
    ...env,
  };
  return new Server(`http://127.0.0.1:${port}`, '/predictions/m', command, variables).untilOk('/ping');
}
