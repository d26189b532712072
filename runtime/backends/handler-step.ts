// Lets a model that takes HTTP bodies be a step: its input becomes a body, and the response becomes tensors again.

import { messageOf, ServingError } from '../../core/base/errors';
import { quote, shorten } from '../../core/base/text';
import { allows } from '../../core/config/pipeline';
import type { ModelConfig } from '../../core/config/types';
import { type HandlerStepSettings, handlerStepSettingsOf } from '../../core/formats/handler-step/settings';
import { BODY_TENSOR } from '../../core/model/description';
import { fitsInJson } from '../protocol/json-data';
import { datatypeOf } from '../tensors/datatypes';
import { widenHalves } from '../tensors/half';
import type { ModelRequest, ModelResult } from '../tensors/inference';
import { type RawTensor, splitElements } from '../tensors/tensor';
import type { Backend, CallModel } from './backend';
import { fromBase64 } from './base64';
import { answerOf, bodyOf, rowsIn, tensorOf } from './handler-bodies';

interface Response {
  readonly text: string;
  readonly contentType: string;
}

const MAX_SHOWN_CHARACTERS = 2000;

export const loadHandlerStep: Backend = async ({ config }) => {
  const settings = handlerStepSettingsOf(config);
  const respond = (request: ModelRequest, call: CallModel) =>
    exchange(config, settings, request, call).catch((error: unknown) => ({
      tensors: [],
      error: ServingError.from(error).toData(),
    }));
  return {
    execute: (requests, call) => Promise.all(requests.map((request) => respond(request, call))),
    unload: async () => {},
  };
};

/** Rows go in one body, and files each in a body of its own. */
async function exchange(
  config: ModelConfig,
  settings: HandlerStepSettings,
  request: ModelRequest,
  call: CallModel,
): Promise<ModelResult> {
  const input = widenHalves(request.tensors[0] as RawTensor);
  const { body: form } = settings;
  if (form !== 'file' && !fitsInJson(input))
    throw new ServingError(
      'INPUT_DATA',
      `input ${quote(input.name)} is not text; to send files, give the step a contentType`,
    );
  const bodies = form === 'file' ? (splitElements(input.bytes) ?? []).map(fromBase64) : [bodyOf(input, form)];
  const count = form === 'file' ? 1 : (input.shape[0] ?? 1);
  const responses: Response[] = [];
  for (const body of bodies) responses.push(await send(body, settings, call));
  try {
    const answers = responses.map(({ text, contentType }) => answerOf(text, contentType, count));
    const tensors = config.output.map(({ name, data_type }) => {
      const datatype = allows(config, 'anyType', 'output', name) ? undefined : datatypeOf(data_type);
      return tensorOf(
        name,
        datatype,
        answers.flatMap((answer) => rowsIn(answer, name, count)),
      );
    });
    return { tensors };
  } catch (error) {
    const shown = shorten(responses[0]?.text ?? '', MAX_SHOWN_CHARACTERS);
    throw new ServingError(
      'OUTPUT_INVALID',
      `its response does not fit the step's outputs (${messageOf(error)}); correct outputTypes. It was: ${shown}`,
      { cause: error },
    );
  }
}

async function send(bytes: Buffer, { model, contentType }: HandlerStepSettings, call: CallModel): Promise<Response> {
  const {
    tensors,
    parameters = {},
    error,
  } = await call(model, undefined, {
    tensors: [{ name: BODY_TENSOR, datatype: 'UINT8', shape: [1, bytes.length], bytes }],
    outputs: [],
    parameters: { 'content-type': contentType, accept: contentType === 'text/csv' ? contentType : 'application/json' },
  });
  if (error) throw ServingError.fromData(error);
  const [text, status] = [tensors[0]?.bytes.toString() ?? '', Number(parameters[':status'] ?? 200)];
  if (status >= 300) throw new ServingError(status < 500 ? 'MODEL_REJECTED_INPUT' : 'MODEL_FAILED', text);
  const [, type = ''] = Object.entries(parameters).find(([name]) => name.toLowerCase() === 'content-type') ?? [];
  return { text, contentType: String(type) };
}
