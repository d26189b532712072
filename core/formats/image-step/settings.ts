import { invalidConfig } from '../../base/errors';
import { quote } from '../../base/text';
import { formatShape, modelShape } from '../../config/shapes';
import type { ModelConfig } from '../../config/types';
import { StepParameters } from '../../model/step-parameters';

export interface ImageSettings {
  readonly input: string;
  readonly output: string;
  readonly datatype: 'FP32' | 'UINT8';
  /** The shape of one image in the output. */
  readonly shape: readonly number[];
  readonly isBatched: boolean;
  readonly channelsFirst: boolean;
  readonly channels: number;
  readonly height: number;
  readonly width: number;
  readonly resize: 'stretch' | 'crop' | 'pad';
  readonly shorterSide?: number;
  readonly interpolation: 'linear' | 'cubic' | 'lanczos3' | 'nearest';
  readonly reverseChannels: boolean;
  readonly scale: readonly number[];
  readonly mean: readonly number[];
  readonly std: readonly number[];
}

/** The step gives grey or colour images. */
export function isChannelCount(size: number | undefined): boolean {
  return size === 1 || size === 3;
}

export function imageSettingsOf(config: ModelConfig): ImageSettings {
  const [[input], [output]] = [config.input, config.output];
  if (!input || config.input.length > 1 || !['TYPE_STRING', 'TYPE_UINT8'].includes(input.data_type)) {
    throw invalidConfig('the image step takes one input: TYPE_STRING with dims [1], or TYPE_UINT8 with dims [-1]');
  }
  if (!output || config.output.length > 1 || !['TYPE_FP32', 'TYPE_UINT8'].includes(output.data_type)) {
    throw invalidConfig('the image step gives one output, of TYPE_FP32 or TYPE_UINT8');
  }
  const isFloat = output.data_type === 'TYPE_FP32';
  const scaling = isFloat ? (['scale', 'mean', 'std'] as const) : [];
  const parameters = new StepParameters(config, [
    'layout',
    'resize',
    'shorter_side',
    'interpolation',
    'channel_order',
    ...scaling,
  ]);

  const whole = modelShape(config, output);
  const shape = whole.slice(-3);
  const channelsFirst =
    parameters.choice('layout', isChannelCount(shape[0]) ? ['CHW', 'HWC'] : ['HWC', 'CHW']) === 'CHW';
  const [channels = 0, height = 0, width = 0] = channelsFirst ? shape : [shape[2], shape[0], shape[1]];
  if (whole.length > 4 || !isChannelCount(channels) || height < 1 || width < 1) {
    throw invalidConfig(
      `output ${quote(output.name)} has dims ${formatShape(output.dims)}; the image step needs fixed ` +
        '[channels, height, width] or [height, width, channels], with 1 or 3 channels',
    );
  }
  const shorterSide = parameters.count('shorter_side');
  if (shorterSide !== undefined && shorterSide < Math.max(height, width)) {
    throw parameters.invalid('shorter_side', `at least ${Math.max(height, width)}, the size of the crop`);
  }
  const std = parameters.numbers('std', channels, 1);
  if (std.includes(0)) throw parameters.invalid('std', 'other than 0');
  return {
    input: input.name,
    output: output.name,
    datatype: isFloat ? 'FP32' : 'UINT8',
    shape,
    isBatched: whole.length === 4,
    channelsFirst,
    channels,
    height,
    width,
    resize: parameters.choice('resize', shorterSide ? ['crop'] : ['stretch', 'crop', 'pad']),
    shorterSide,
    interpolation: parameters.choice('interpolation', ['linear', 'cubic', 'lanczos3', 'nearest']),
    reverseChannels: parameters.choice('channel_order', ['RGB', 'BGR']) === 'BGR',
    scale: parameters.numbers('scale', channels, isFloat ? 1 / 255 : 1),
    mean: parameters.numbers('mean', channels, 0),
    std,
  };
}
