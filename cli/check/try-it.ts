import type { ArchiveDescription, ModelDescription } from '../../core/archive/description';
import { elementCount } from '../../core/config/shapes';
import type { ModelConfig } from '../../core/config/types';
import {
  kserveSample,
  SAMPLE_TEXT,
  type SampleInput,
  sampleInputs,
  savedModelInputs,
  tensorflowSample,
} from '../../core/sample-request';
import type { Settings } from '../../core/settings';
import { COMMAND_NAME } from '../command-name';

/** More numbers than this are no use on a command line. */
const MOST_PASTED = 64;

function shellWord(text: string): string {
  return /^[\w./=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

function invoke(...words: string[]): string {
  return [`${COMMAND_NAME} invoke ENDPOINT`, ...words.map(shellWord), '--local'].join(' ');
}

function isShort(inputs: readonly SampleInput[]): boolean {
  return inputs.reduce((sum, { shape }) => sum + elementCount(shape), 0) <= MOST_PASTED;
}

function saveZeros({ datatype, shape }: SampleInput, file: string): string {
  const dtype = datatype.toLowerCase().replace('fp', 'float');
  return `python -c "import numpy; numpy.save('${file}', numpy.zeros([${shape.join(', ')}], '${dtype}'))"`;
}

/** Commands that send the model a request of the right form. */
export function commandsToTry(
  archive: ArchiveDescription,
  model: ModelDescription,
  config: ModelConfig,
  settings: Settings,
): string[] {
  if (model.handler) {
    const inputs =
      model.backend === 'tensorflow_serving' ? savedModelInputs(model, settings.tfsDefaultModel) : undefined;
    const [only, ...others] = inputs ?? [];
    if (inputs && isShort(inputs)) return [invoke('--json', JSON.stringify(tensorflowSample(inputs)))];
    return only && others.length === 0 && only.datatype !== 'BYTES'
      ? [saveZeros(only, 'input.npy'), invoke('input.npy')]
      : [invoke('FILE')];
  }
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
