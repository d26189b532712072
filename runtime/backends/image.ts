import type Sharp from 'sharp';
import { messageOf } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { elementCount } from '../../core/config/shapes';
import { type ImageSettings, imageSettingsOf } from '../../core/formats/image-step/settings';
import { InputError, type StepRequest, type Tensor, type TensorRecord, tensor } from '../step';
import { bufferOf } from '../tensors/tensor';
import type { Backend } from './backend';
import { fromBase64 } from './base64';
import { requirePackage } from './packages';
import { loadBuiltInStep } from './step-model';

/** Untrusted input may reach only these decoders, because formats such as SVG can refer to other files. */
const DECODERS = ['Jpeg', 'Png', 'Webp', 'Nsgif', 'Tiff'].map((format) => `VipsForeignLoad${format}Buffer`);

const FITS = { stretch: 'fill', crop: 'cover', pad: 'contain' } as const;

const OPEN_OPTIONS = { autoOrient: true, ignoreIcc: true };

const JPEG_START = Buffer.from([0xff, 0xd8, 0xff]);

interface OpenedImage {
  readonly image: ReturnType<typeof Sharp>;
  /** The image's size after its EXIF orientation is applied. */
  readonly size: { readonly width: number; readonly height: number };
}

/** Loads the `smserve_image` step, which turns encoded images into a resized and normalised tensor. */
export const loadImage: Backend = (spec) => {
  const settings = imageSettingsOf(spec.config);
  const sharp = requirePackage<typeof Sharp>(spec, 'sharp');
  sharp.cache(false);
  sharp.concurrency(spec.threads);
  sharp.block({ operation: ['VipsForeignLoad'] });
  sharp.unblock({ operation: DECODERS });

  const tables = valueTablesOf(settings);

  const run = async ({ inputs }: StepRequest): Promise<TensorRecord> => {
    const files = filesOf(inputs.get(settings.input));
    const size = elementCount(settings.shape);
    const values = new Float32Array(files.length * size);
    for (const [index, file] of files.entries()) {
      const pixels = await decode(sharp, file, settings).catch((error: unknown) => {
        throw new InputError(
          `input ${quote(settings.input)} takes a JPEG, PNG, WebP, GIF or TIFF file, ` +
            `got ${file.length} bytes at index ${index} that do not decode (${messageOf(error).trim()})`,
          { cause: error },
        );
      });
      normalise(pixels, settings, tables, values.subarray(index * size));
    }
    const shape = settings.isBatched ? [files.length, ...settings.shape] : settings.shape;
    return { [settings.output]: tensor(settings.datatype, shape, values) };
  };
  return loadBuiltInStep(run, spec);
};

function filesOf({ data, shape }: Tensor): Buffer[] {
  if (Array.isArray(data)) return data.map((element) => fromBase64(bufferOf(element)));
  const length = shape.at(-1) ?? 0;
  const bytes = bufferOf(data);
  return Array.from({ length: elementCount(shape.slice(0, -1)) }, (_, row) =>
    bytes.subarray(row * length, (row + 1) * length),
  );
}

/** As with Pillow, colour profiles and transparency are ignored, since that is how most models were trained. */
async function openOpaque(sharp: typeof Sharp, file: Buffer): Promise<OpenedImage> {
  const image = sharp(file, OPEN_OPTIONS);
  const { hasAlpha, autoOrient: size } = await image.metadata();
  if (!hasAlpha) return { image, size };
  // The alpha channel is removed in a separate pass, because resizing would first multiply the colours by it.
  const { data, info } = await image.removeAlpha().toColourspace('srgb').raw().toBuffer({ resolveWithObject: true });
  return { image: sharp(data, { raw: { width: info.width, height: info.height, channels: 3 } }), size };
}

/** Decodes and resizes an image into interleaved pixels, with one byte per channel. */
async function decode(sharp: typeof Sharp, file: Buffer, settings: ImageSettings): Promise<Buffer> {
  const { width, height, shorterSide, interpolation: kernel } = settings;
  let image: OpenedImage['image'];
  if (shorterSide) {
    const { image: opened, size: source } = await openOpaque(sharp, file);
    // This matches torchvision to the pixel: its Resize truncates, and its CenterCrop rounds halves to even.
    const scaled = (side: number) => Math.floor((shorterSide * side) / Math.min(source.width, source.height));
    const margin = (excess: number) => Math.floor(excess / 2) + Number(excess % 4 === 3);
    const [wide, high] = [scaled(source.width), scaled(source.height)];
    image = opened
      .resize(wide, high, { fit: 'fill', kernel })
      .extract({ left: margin(wide - width), top: margin(high - height), width, height });
  } else {
    // A JPEG is always opaque, and reading its header first would add a tenth to the time.
    const isJpeg = file.subarray(0, JPEG_START.length).equals(JPEG_START);
    const opened = isJpeg ? sharp(file, OPEN_OPTIONS) : (await openOpaque(sharp, file)).image;
    image = opened.resize(width, height, { fit: FITS[settings.resize], kernel });
  }
  const rgb = await image.toColourspace('srgb').raw().toBuffer();
  return settings.channels === 1 ? toGrey(rgb) : rgb;
}

/** Converts to greyscale with the ITU-R 601 weights, as Pillow and OpenCV do. sharp's conversion gives other values. */
function toGrey(rgb: Buffer): Buffer {
  const at = (index: number) => rgb[index] ?? 0;
  const grey = Buffer.allocUnsafe(rgb.length / 3);
  for (let pixel = 0; pixel < grey.length; pixel++) {
    grey[pixel] = Math.round(0.299 * at(3 * pixel) + 0.587 * at(3 * pixel + 1) + 0.114 * at(3 * pixel + 2));
  }
  return grey;
}

/** Returns, for each channel, what each of a byte's values becomes. */
function valueTablesOf({ channels, scale, mean, std }: ImageSettings): Float32Array[] {
  return Array.from({ length: channels }, (_table, channel) =>
    Float32Array.from(
      { length: 256 },
      (_value, byte) => (byte * (scale[channel] ?? 1) - (mean[channel] ?? 0)) / (std[channel] ?? 1),
    ),
  );
}

function normalise(
  pixels: Buffer,
  settings: ImageSettings,
  tables: readonly Float32Array[],
  target: Float32Array,
): void {
  const { channels, channelsFirst } = settings;
  const area = settings.height * settings.width;
  for (const [channel, table] of tables.entries()) {
    const source = settings.reverseChannels ? channels - 1 - channel : channel;
    const [start, stride] = channelsFirst ? [channel * area, 1] : [channel, channels];
    for (let pixel = 0; pixel < area; pixel++)
      target[start + pixel * stride] = table[pixels[pixel * channels + source] as number] as number;
  }
}
