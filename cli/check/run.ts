// `smserve check --run`: the real server loads the archive, and gets one request.

import { messageOf } from '../../core/base/errors';
import { type Finding, finding } from '../../core/base/findings';
import { stopOnSignal } from '../../core/base/interruption';
import { payloadLimitOn } from '../../core/base/platform';
import type { Environment } from '../../core/base/setting';
import { byteCount, plural, visible } from '../../core/base/text';
import type { ModelConfig } from '../../core/config/types';
import type { ModelFiles } from '../../core/files/model-files';
import type { ArchiveDescription } from '../../core/model/description';
import type { Selection } from '../../core/serving/call-graph';
import { readSettings, variableOf } from '../../core/settings/settings';
import type { EncodedBody } from '../../runtime/protocol/encode';
import { mayBeRefusal } from '../../toolchain/deployment/refusals';
import { guessRequest, readSampleFiles } from '../../toolchain/samples/guess-request';
import { Container } from '../local/container';
import { printable, requestBody } from '../shared/request-body';

export interface Trial {
  readonly findings: readonly Finding[];
  /** The description, with the entry model's config as the server completed it. */
  readonly description: ArchiveDescription;
  readonly lines: readonly string[];
  readonly exchange?: Exchange;
}

/** The request that was sent and the response to it, each with the start of its body as text. */
export interface Exchange {
  readonly request: { readonly contentType: string; readonly body: string; readonly isMadeUp: boolean };
  readonly response: { readonly status: number; readonly contentType: string; readonly body: string };
}

const MAX_SHOWN_LENGTH = 400;

/** A larger body is not decoded, since only its start would be shown. */
const MAX_DECODED_BYTES = 2 ** 22;

/** `known` is the findings so far. A successful load clears the warnings about imports that it has run. */
export async function run(
  files: ModelFiles,
  archive: ArchiveDescription,
  { entry, preload }: Selection,
  known: readonly Finding[],
  { request: requestFile, variables: given }: { readonly request?: string; readonly variables: Environment },
): Promise<Trial> {
  const sample = requestFile === undefined ? undefined : await requestBody(requestFile, {});
  const variables = {
    [variableOf('defaultModel')]: entry.name,
    [variableOf('gpuFallback')]: 'true',
    [variableOf('multiModel')]: 'false',
  };
  const container = new Container(files.root, { ...given, ...variables }, (line) => console.error(line));
  const forget = stopOnSignal(() => container.stop());
  try {
    const failure = await container.ready.catch(messageOf);
    if (failure) return { findings: [...known, loadFailure(failure, archive)], description: archive, lines: [] };

    const imports = [entry, ...preload].flatMap(
      ({ code }) => code?.imports.filter(({ when }) => when === 'always') ?? [],
    );
    const isSettled = ({ code, file, line }: Finding) =>
      code === 'IMPORT_UNCERTAIN' && imports.some((each) => each.file === file && each.line === line);
    const config: ModelConfig = JSON.parse(
      String(
        (await container.send({ method: 'GET', path: `/v2/models/${encodeURIComponent(entry.name)}/config` })).body,
      ),
    );
    const completed = { ...entry, versions: entry.versions.map((version) => ({ ...version, config })) };
    const request =
      sample ??
      guessRequest(archive, entry, config, {
        ...readSettings(given),
        sampleFiles: readSampleFiles(files, archive),
      });
    const [found, line, exchange] = await send(container, request, sample !== undefined);
    return {
      findings: [...known.filter((each) => !isSettled(each)), ...found],
      description: { ...archive, models: archive.models.map((model) => (model === entry ? completed : model)) },
      lines: [[`It loaded${line}.`, ...(exchange ? describeExchange(exchange) : [])].join('\n')],
      exchange,
    };
  } finally {
    await container.stop();
    forget();
  }
}

function loadFailure(message: string, { models }: ArchiveDescription): Finding {
  const [, name, line] = /\(([^()\n]+\.py), line (\d+)\)/.exec(message) ?? [];
  const model = models.find((each) => message.includes(`model '${each.name}' failed`));
  const file = model?.code?.sources.find((source) => `/${source.file}`.endsWith(`/${name}`))?.file;
  const place = file ? { file, line: Number(line) } : { file: model?.versions.at(-1)?.file };
  return finding('RUN_LOAD_FAILED', place, message, 'fix what it names; the log above has any traceback');
}

function describeExchange({ request, response }: Exchange): string[] {
  return [
    `  ${request.isMadeUp ? 'Made-up request' : 'Request'} (${request.contentType}): ${request.body}`,
    `  Response ${response.status} (${response.contentType}): ${response.body}`,
  ].map(visible);
}

function shown(encoded: EncodedBody): { contentType: string; body: string } {
  const contentType = encoded.contentType.replace(/;.*/, '');
  const size = byteCount(encoded.body.length);
  try {
    const text = encoded.body.length > MAX_DECODED_BYTES ? size : printable(encoded).replace(/\s+/g, ' ').trim();
    return { contentType, body: text.length > MAX_SHOWN_LENGTH ? `${text.slice(0, MAX_SHOWN_LENGTH)}...` : text };
  } catch {
    return { contentType, body: size };
  }
}

async function send(
  container: Container,
  request: (EncodedBody & { readonly mustSucceed?: boolean }) | undefined,
  isGiven: boolean,
): Promise<[Finding[], string, Exchange?]> {
  const giveOne = 'give a real one with --request FILE';
  if (!request)
    return [
      [finding('CHECK_SKIPPED', {}, 'no request was sent, because none can be made up for this model', giveOne)],
      '',
    ];
  const started = performance.now();
  const headers = { 'content-type': request.contentType };
  const response = await container.send({ method: 'POST', path: '/invocations', headers, body: request.body });
  const { status, body } = response;
  const milliseconds = Math.ceil(performance.now() - started);
  const exchange = {
    request: { ...shown(request), isMadeUp: !isGiven },
    response: { status, ...shown({ body, contentType: String(response.headers['content-type'] ?? '') }) },
  };
  const findings = [request.body, body].flatMap(({ length }, index) => {
    const limit = isGiven && payloadLimitOn(length);
    if (!limit) return [];
    const cause = `the ${index ? 'response' : 'request'} is ${plural(length, 'byte')}, ${limit.clause}`;
    return finding('PAYLOAD_TOO_LARGE', {}, cause, 'send less, or use binary tensors', limit.severity);
  });
  if (status < 400) return [findings, `, and responded with ${byteCount(body.length)} in ${milliseconds} ms`, exchange];
  const isError = isGiven || request.mustSucceed || !mayBeRefusal(status, String(body));
  const cause = `${isGiven ? 'the' : 'a made-up'} request got status ${status}: ${String(body).slice(0, 2000)}`;
  return [
    [
      ...findings,
      finding(
        'RUN_REQUEST_FAILED',
        {},
        cause,
        isGiven ? 'fix the request or the model' : isError ? `fix the model, or ${giveOne}` : giveOne,
        isError ? 'error' : 'warning',
      ),
    ],
    '',
    exchange,
  ];
}
