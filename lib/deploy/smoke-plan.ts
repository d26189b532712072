import { readFileSync } from 'node:fs';
import { Token } from 'aws-cdk-lib';
import { contentTypeOfFile } from '../../core/base/content-type';
import { messageOf } from '../../core/base/errors';
import { type Finding, finding } from '../../core/base/findings';
import { MAX_PAYLOAD_BYTES, payloadLimitOn } from '../../core/base/platform';
import { quote, quoteAll } from '../../core/base/text';
import type { Settings } from '../../core/settings/settings';
import type { SmokePlan, SmokeRequest } from '../../toolchain/deployment/smoke-plan';
import { guessRequest } from '../../toolchain/samples/guess-request';
import { wholeWithin } from '../common/ranges';
import type { ArchiveAsset, ServedArchives } from '../model/archives/served-archives';
import type { SampleRequest, SmokeTestOptions } from './smoke-test-options';

const DEFAULT_TARGET_MODELS = 10;
const MAX_ATTRIBUTES_LENGTH = 1024;

/** The request for a model whose inputs are unknown. Even an error response to it shows that the model has loaded. */
const PROBE = { contentType: 'application/json', body: Buffer.from('{}'), mustSucceed: false };

/**
 * Plans what to send to each archive: its own samples, or else the samples that name no archive, or else a generated
 * request. It returns undefined if the test is off.
 */
export function planSmokeTest(
  options: SmokeTestOptions,
  served: ServedArchives,
  settings: Settings,
): SmokePlan | undefined {
  const { enabled = true, samples = [], maxTargetModels = DEFAULT_TARGET_MODELS } = options;
  const { assets, preloadedTargets } = served;
  if (!enabled) {
    if (preloadedTargets.length > 0)
      throw new Error(
        "a multi-model endpoint's preloadModels are loaded by the smoke test, which is off; remove one of the two",
      );
    return undefined;
  }
  if (Token.isUnresolved(JSON.stringify([samples, preloadedTargets])) || Token.isUnresolved(maxTargetModels))
    throw new Error(
      "the smoke test's requests are packed at synthesis, so they cannot hold tokens, which are resolved only at deployment; pass plain text",
    );
  wholeWithin('smokeTest.maxTargetModels', maxTargetModels, 0);

  const texts: string[] = [];
  const add = (request: SmokeRequest) => {
    const text = JSON.stringify(request);
    return texts.includes(text) ? texts.indexOf(text) : texts.push(text) - 1;
  };
  const given = samples.map((sample, index) => ({
    target: sample.targetModel,
    request: add(readSample(sample, `smokeTest.samples[${index}]`)),
  }));
  const givenFor = (name?: string) => given.filter(({ target }) => target === name).map(({ request }) => request);
  const requestsFor = (name?: string) =>
    [givenFor(name), givenFor(undefined)].find(({ length }) => length > 0) ?? [
      add(
        guess(
          assets?.find(({ targetModel }) => targetModel === name),
          settings,
        ),
      ),
    ];

  const sampled = given.flatMap(({ target }) => target ?? []);
  const { targetModels, listsBucket } = served.smokeTestTargets(sampled, maxTargetModels);
  const calls = targetModels.flatMap((targetModel) =>
    requestsFor(targetModel).map((request) => ({ targetModel, request })),
  );
  const listing = listsBucket ? { most: maxTargetModels, requests: requestsFor() } : undefined;
  return { requests: texts.map((text) => JSON.parse(text)), calls, listing };
}

/** Finds the samples that are larger than a real-time request may be. */
export function sampleSizeFindings({ requests }: SmokePlan, isServerless?: boolean): Finding[] {
  return requests.flatMap(({ body }) => {
    const bytes = Buffer.byteLength(body, 'base64');
    const limit = payloadLimitOn(bytes, isServerless);
    if (!limit) return [];
    const cause = `a sample of the smoke test is ${bytes} bytes, ${limit.clause}`;
    return finding('PAYLOAD_TOO_LARGE', {}, cause, 'give a smaller one if the deploy fails on it', limit.severity);
  });
}

/** Says where the test would pass although the model refuses every request. */
export function weakTestFindings({ requests, calls, listing }: SmokePlan): Finding[] {
  const isGuess = (request: number) => requests[request]?.isGuess;
  const weak = calls.filter(({ request }) => isGuess(request));
  if (weak.length === 0 && !listing?.requests.some(isGuess)) return [];
  const names = weak.flatMap(({ targetModel }) => targetModel ?? []);
  const cause = `the smoke test will show only that ${names.length > 0 ? quoteAll(names) : listing ? 'each archive' : 'the model'} can load, because its request is made up and may be refused`;
  const target = names[0] ? `, targetModel: ${quote(names[0])}` : '';
  const fix = `to prove that a real one works, add smokeTest: { samples: [{ file: 'request.json'${target} }] }`;
  return [finding('SMOKE_TEST_WEAK', {}, cause, fix)];
}

function guess(archive: ArchiveAsset | undefined, settings: Settings): SmokeRequest {
  const entry = archive?.entry;
  const config = entry?.versions.at(-1)?.config ?? entry?.config;
  const { contentType, body, mustSucceed } =
    (entry &&
      config &&
      guessRequest(archive.description, entry, config, { ...settings, sampleFiles: archive.sampleFiles })) ??
    PROBE;
  return { contentType, body: body.toString('base64'), ...(mustSucceed ? { isGenerated: true } : { isGuess: true }) };
}

function readSample(sample: SampleRequest, prop: string): SmokeRequest {
  const { body, file, accept, customAttributes, expectedAnswer, tolerance } = sample;
  if ((body === undefined) === (file === undefined)) throw new Error(`${prop} must have either body or file`);
  for (const [name, value] of Object.entries({ body, expectedAnswer }))
    if (value !== undefined && typeof value !== 'string')
      throw new Error(`${prop}.${name} must be text; use JSON.stringify`);
  if (tolerance !== undefined && !(tolerance >= 0))
    throw new Error(`${prop}.tolerance is ${tolerance}; it must be 0 or more`);
  if ((customAttributes?.length ?? 0) > MAX_ATTRIBUTES_LENGTH)
    throw new Error(
      `${prop}.customAttributes is longer than the ${MAX_ATTRIBUTES_LENGTH} characters that SageMaker allows`,
    );
  const content = file === undefined ? Buffer.from(body ?? '') : read(file, prop);
  if (content.length > MAX_PAYLOAD_BYTES)
    throw new Error(
      `${prop} is ${content.length} bytes, and a sample may have ${MAX_PAYLOAD_BYTES}; give a smaller one`,
    );
  const contentType = sample.contentType ?? contentTypeOfFile(file ?? '', content);
  if (!contentType) throw new Error(`${prop} is not JSON, .npy, text or a known image format; give its contentType`);
  return { body: content.toString('base64'), contentType, accept, customAttributes, expectedAnswer, tolerance };
}

function read(file: string, prop: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw new Error(`cannot read ${prop}.file: ${messageOf(error)}; give a path from the working directory`, {
      cause: error,
    });
  }
}
