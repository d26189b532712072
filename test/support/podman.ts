// Builds and runs images with Podman and Buildah, in a store of their own, on a stand-in for their base image.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { folder, onCleanup, ROOT, write } from './files';
import { descendantsOf, output, Program, run } from './processes';
import { Reply } from './server';

/** The file system that .ci/make-stand-in-base writes, and its name as an image. */
export const BASE_FILE = join(ROOT, '.cache/stand-in-base.tar');
export const BASE_IMAGE = 'localhost/base';

/** The build reaches the package registries as this machine does, and no registry of images. */
export const BUILD_FLAGS = ['--pull=never', '--network', 'host'];

const CERTIFICATES = '/usr/local/share/host-certificates.pem';

/** It runs inside the container's network, and passes one request from its standard input on. */
const CLIENT = `
const [path, type] = process.argv.slice(1);
const body = require('node:fs').readFileSync(0);
fetch('http://127.0.0.1:8080' + path, { method: 'POST', body, headers: { 'content-type': type } })
  .then(async (reply) => console.log(JSON.stringify([reply.status, await reply.text()])));
`;

/** An image's own entry point at work, with no network. */
export class Container extends Program {
  /** That of the server, as this machine numbers it. Buildah kills its container when it is signalled itself. */
  pid: number;

  async untilReady() {
    await this.waitFor(/"event":"ready"/);
    const isFirst = (pid: number) => /^NSpid:.*\t1$/m.test(readFileSync(`/proc/${pid}/status`, 'utf8'));
    this.pid = descendantsOf(this.child.pid).find(isFirst);
    return this;
  }

  async post(path: string, body: unknown, type = 'application/json') {
    const input = Buffer.isBuffer(body) ? body : JSON.stringify(body);
    const command = ['nsenter', '--target', String(this.pid), '--net', process.execPath, '-e', CLIENT, path, type];
    const [status, text] = JSON.parse(await output(command, { input }));
    return new Reply(status, new Headers(), Buffer.from(text));
  }

  /** Runs another command in it. */
  exec(...command: string[]) {
    return output(['nsenter', '--target', String(this.pid), '--net', '--pid', '--mount', '--', ...command]);
  }
}

export class Podman {
  readonly env: Record<string, string>;

  private constructor(env: Record<string, string>) {
    const store = folder();
    write(store, {
      'storage.conf': `[storage]\ndriver="overlay"\ngraphroot="${store}/images"\nrunroot="${store}/run"\n`,
      'containers.conf': `[engine]\nruntime="runc"\ncgroup_manager="cgroupfs"\nevents_logger="file"\ntmp_dir="${store}/engine"\n`,
    });
    this.env = {
      CONTAINERS_STORAGE_CONF: join(store, 'storage.conf'),
      CONTAINERS_CONF: join(store, 'containers.conf'),
      BUILDAH_RUNTIME: 'runc',
      ...env,
    };
    onCleanup(() => this.tool('buildah', 'rm', '--all').then(() => this.tool('podman', 'rmi', '--all', '--force')));
  }

  static async withBase(env: Record<string, string> = {}) {
    const podman = new Podman(env);
    const variables = [
      'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',
      ...['NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE', 'PIP_CERT'].map((name) => `${name}=${CERTIFICATES}`),
    ];
    await podman.tool(
      'podman',
      'import',
      ...variables.flatMap((each) => ['--change', `ENV ${each}`]),
      BASE_FILE,
      BASE_IMAGE,
    );
    return podman;
  }

  tool(...command: string[]) {
    return output(command, { env: this.env });
  }

  /** Builds a synthesised image asset, with the flags that cdk deploy would pass. */
  build(tag: string, { context, image }) {
    const secrets = Object.entries(image.dockerBuildSecrets ?? {}).map(([id, source]) => `--secret=id=${id},${source}`);
    const flags = ['--platform', image.platform, '--format', 'docker', ...secrets, ...BUILD_FLAGS];
    return run(['podman', 'build', ...flags, '--tag', tag, context], { env: this.env });
  }

  async inspect(tag: string) {
    return JSON.parse(await this.tool('podman', 'inspect', tag))[0];
  }

  /** Starts it as SageMaker does. `mounts` has the paths of this machine by their read-only places inside. */
  async start(tag: string, mounts: Record<string, string>, variables: Record<string, string> = {}, user = '0') {
    const name = await this.tool('buildah', 'from', '--pull=never', tag);
    const flags = [
      '--network=none',
      `--user=${user}`,
      ...Object.entries(mounts).map(([inside, outside]) => `--volume=${outside}:${inside}:ro`),
      ...Object.entries(variables).map(([key, value]) => `--env=${key}=${value}`),
    ];
    const { Entrypoint } = (await this.inspect(tag)).Config;
    return new Container(['buildah', 'run', ...flags, name, '--', ...Entrypoint, 'serve'], { env: this.env });
  }
}
