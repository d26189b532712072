// Runs a CDK app as the CDK's own command does, but packs nothing and never calls AWS.

import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { messageOf, ServingError } from '../../core/base/errors';
import { decodeText, shorten } from '../../core/base/text';
import { spawnTethered } from '../../runtime/base/spawn';
import { LOCAL_ACCOUNT, LOCAL_REGION } from '../shared/limits';

const MAX_SHOWN_CHARACTERS = 4000;

interface CdkSettings {
  readonly app?: string;
  readonly build?: string;
  readonly context?: object;
}

export class CdkApp {
  /** Returns undefined where neither `command` nor the folder's cdk.json says how to run an app. */
  static find(project: string, command: string | undefined): CdkApp | undefined {
    const app = new CdkApp(project, command);
    return (command ?? app.settings.app) ? app : undefined;
  }

  private constructor(
    readonly project: string,
    private readonly command: string | undefined,
  ) {}

  private get settings(): CdkSettings {
    return readJson(join(this.project, 'cdk.json'));
  }

  /** Writes the cloud assembly into `outdir`, which must exist. It throws with the app's own output. */
  async synthesise(outdir: string): Promise<void> {
    const { app = '', build, context } = this.settings;
    const contextFile = join(outdir, 'context.json');
    const personal: CdkSettings = readJson(join(homedir(), '.cdk.json'));
    const all = { ...personal.context, ...readJson(join(this.project, 'cdk.context.json')), ...context };
    writeFileSync(contextFile, JSON.stringify({ ...all, 'aws:cdk:bundling-stacks': [] }));
    const env = {
      // A lookup that cdk.context.json cannot answer gets the CDK's own placeholder, which does for a local run.
      CDK_DEFAULT_ACCOUNT: LOCAL_ACCOUNT,
      CDK_DEFAULT_REGION: process.env.AWS_REGION ?? process.env.AWS_DEFAULT_REGION ?? LOCAL_REGION,
      ...process.env,
      PATH: [join(this.project, 'node_modules', '.bin'), process.env.PATH].join(delimiter),
      CDK_OUTDIR: outdir,
      CONTEXT_OVERFLOW_LOCATION_ENV: contextFile,
    };
    for (const command of [...(build ? [build] : []), this.command ?? app]) await this.run(command, env);
  }

  private async run(command: string, env: NodeJS.ProcessEnv): Promise<void> {
    // As for the CDK's command, the app may be a shell command or the path of a script.
    const script = /^\S+\.[cm]?js$/.test(command) ? `node ${command}` : command;
    const child = spawnTethered(['/bin/sh', '-c', `exec 2>&1\n${script}`], {
      cwd: this.project,
      env,
      stdio: ['ignore', 'pipe', 'ignore'],
    });
    const [output, [code]] = await Promise.all([text(child.stdout as Readable), once(child, 'close')]);
    if (code !== 0) throw new ServingError('USAGE', `${command} failed:\n${withoutNoise(output)}`);
  }
}

/** Node prints the line that threw, which in the CDK is a whole minified file, and then frames that are not the user's. */
function withoutNoise(output: string): string {
  const shown = output.replace(/^\/\S*node_modules\S*:\d+\n.*?^ *\^*\n\n/ms, '');
  const isNoise = (line: string) => /^\s*(at .*(node_modules|node:)|$|Node\.js v)/.test(line);
  return shorten(
    shown
      .split('\n')
      .filter((line) => !isNoise(line))
      .join('\n'),
    MAX_SHOWN_CHARACTERS,
  );
}

function readJson(file: string): object {
  try {
    return existsSync(file) ? JSON.parse(decodeText(readFileSync(file))) : {};
  } catch (error) {
    throw new ServingError('USAGE', `${file} is not JSON (${messageOf(error)}); correct it`, { cause: error });
  }
}
