import { elementCount } from '../../core/config/shapes';
import type { ModelConfig } from '../../core/config/types';
import { handlerFormatOf } from '../../core/formats/registry';
import type { ArchiveDescription, ModelDescription } from '../../core/model/description';
import type { SampleInput, SampleRequest } from '../../core/model/format';
import { SAMPLE_TEXT } from '../../core/model/sample-values';
import type { Settings } from '../../core/settings/settings';
import { kserveSample, sampleInputs } from '../../toolchain/samples/sample-request';
import { COMMAND_NAME } from '../shared/command-name';
import { shellWord } from '../shared/shell-word';

/** A sample with more elements than this is too long for a command line, so it goes in a file. */
const MAX_PASTED = 64;

function invoke(...words: string[]): string {
  return [`${COMMAND_NAME} invoke ENDPOINT`, ...words.map(shellWord), '--local'].join(' ');
}

function isShort(inputs: readonly SampleInput[]): boolean {
  return inputs.reduce((sum, { shape }) => sum + elementCount(shape), 0) <= MAX_PASTED;
}

function saveZeros({ datatype, shape }: SampleInput, file: string): string {
  const dtype = datatype.toLowerCase().replace('fp', 'float');
  return `python -c "import numpy; numpy.save('${file}', numpy.zeros([${shape.join(', ')}], '${dtype}'))"`;
}

function commandsForHandler(sample: SampleRequest | undefined): string[] {
  if (!sample) return [invoke('FILE')];
  const { inputs, contentType } = sample;
  if (/^(image|audio)\//.test(contentType))
    return [invoke(contentType.startsWith('image') ? 'photo.jpg' : 'speech.wav')];
  const body = () => String(sample.body());
  if (isShort(inputs))
    return [
      contentType === 'application/json'
        ? invoke('--json', body())
        : invoke('--text', body(), '--content-type', contentType),
    ];
  const [only, ...others] = inputs;
  return only && others.length === 0 && only.datatype !== 'BYTES'
    ? [saveZeros(only, 'input.npy'), invoke('input.npy')]
    : [invoke('FILE')];
}

/** Commands that send the model a request of the right form. */
export function commandsToTry(
  archive: ArchiveDescription,
  model: ModelDescription,
  config: ModelConfig,
  settings: Settings,
): string[] {
  const format = handlerFormatOf(model);
  if (format) return commandsForHandler(format.sampleRequest(model, settings));
  const inputs = sampleInputs(archive, model, config);
  const [first] = inputs;
  if (!first) return [];
  if (config.model_transaction_policy?.decoupled) {
    const fields = inputs.map(({ name, datatype }) => [name, datatype === 'BYTES' ? SAMPLE_TEXT : 0]);
    return [
      `${invoke('--json', JSON.stringify(Object.fromEntries(fields)), '--stream')}  # with SAGEMAKER_TRITON_INFERENCE_TYPE=generate_stream`,
    ];
  }
  const isBare = inputs.length === 1 && !config.sequence_batching;
  if (isBare && first.isImage) return [invoke('photo.jpg')];
  if (isBare && first.datatype === 'BYTES' && elementCount(first.shape) === 1) return [invoke('--text', SAMPLE_TEXT)];
  const json = isShort(inputs) ? kserveSample(config, inputs) : undefined;
  if (json) return [invoke('--json', JSON.stringify(json))];

  const fileOf = ({ datatype, isImage }: SampleInput, index: number) =>
    isImage ? 'photo.jpg' : `input${index}.${datatype === 'BYTES' ? 'txt' : 'npy'}`;
  const files = inputs.map(fileOf);
  return [
    ...inputs.flatMap((input, index) => (files[index]?.endsWith('.npy') ? saveZeros(input, files[index]) : [])),
    invoke(...inputs.flatMap(({ name }, index) => ['--input', `${name}=${files[index]}`])),
  ];
}
