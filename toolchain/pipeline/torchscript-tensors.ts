// Reads the signature of a TorchScript module's `forward` from the source that its zip holds. Nothing is run.

import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { type Entry, open, type ZipFile } from 'yauzl';
import type { TorchFile } from '../../core/files/torch-file';
import type { Port } from './ports';

/** Either list is empty where the signature does not tell the names, as for a dict of tensors. */
export async function torchscriptTensors(
  path: string,
  { pickle }: TorchFile,
): Promise<Record<'inputs' | 'outputs', Port[]>> {
  const [, module = '', className] = /c(__torch__[\w.]*)\n(\w+)\n/.exec(pickle) ?? [];
  const source = await readEntry(path, `/code/${module.replaceAll('.', '/')}.py`).catch(() => '');
  const ownClass = source.split(/^(?=class )/m).find((block) => block.startsWith(`class ${className}(`)) ?? '';
  const [, parameters = '', result = ''] = /\bdef forward\(\w+: [\w.]+,?(.*?)\) -> ([^\n]*):\n/s.exec(ownClass) ?? [];
  const inputs = [...parameters.matchAll(/^\s*(\w+): ([^=\n]*?)(=.*?)?,?$/gm)].map(
    ([, name = '', type = '', fallback]): Port => ({
      name,
      datatypes: type.includes('str') ? ['BYTES'] : undefined,
      isOptional: fallback !== undefined,
    }),
  );
  const count = /^(Tensor|List\[str\])$/.test(result)
    ? 1
    : /^Tuple\[(Tensor(, )?)+\]$/.test(result)
      ? result.split(',').length
      : 0;
  return {
    inputs: parameters.includes('Dict[') ? [] : inputs,
    outputs: Array.from({ length: count }, (_, index) => ({ name: count === 1 ? 'output' : `output__${index}` })),
  };
}

async function readEntry(path: string, suffix: string): Promise<string> {
  const zip = await promisify<string, object, ZipFile>(open)(path, { autoClose: false });
  try {
    const entry = await new Promise<Entry>((resolve, reject) => {
      zip.on('entry', (each: Entry) => each.fileName.endsWith(suffix) && resolve(each));
      zip.on('end', () => reject(new Error(`it has no ${suffix}`))).on('error', reject);
    });
    return await new Promise((resolve, reject) =>
      zip.openReadStream(entry, (error, stream) => (error ? reject(error) : resolve(text(stream)))),
    );
  } finally {
    zip.close();
  }
}
