import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { synthesiseStrictly } from './aws';
import { emulate } from './emulator';
import { folder, ROOT } from './files';
import { directly, largestDifference, PHOTO, WITH_TORCH } from './frameworks';
import { output, type RunOptions } from './processes';

export const exampleFolder = (name: string) => join(ROOT, 'examples', name);

/** Synthesises an example's app, which no check may warn about, and runs it under `smserve local`, with time for a first call to install. */
export async function emulateExample(name: string, options?: RunOptions) {
  const assembly = await synthesiseStrictly(join(ROOT, 'dist/examples', name, 'app.js'));
  const annotations = readdirSync(assembly).filter((file) => /(manifest|metadata)\.json$/.test(file));
  const warnings = annotations.flatMap(
    (file) =>
      readFileSync(join(assembly, file), 'utf8').match(/(?<=\[ack: cdk-sagemaker-serving:)[A-Z_]+(?=\])/g) ?? [],
  );
  // The Hub example follows a branch, since a mirror of the Hub need not have any one commit.
  expect(warnings.filter((code) => code !== 'REVISION_UNPINNED')).toEqual([]);
  return { assembly, ...(await emulate(assembly, ['--time-limit', '3000'], options)) };
}

/** Each text by itself and with no padding, by ONNX Runtime's and the tokenizer's own Python packages. */
const MINILM = `
import json, sys
import numpy as np, onnxruntime, tokenizers
from huggingface_hub import hf_hub_download
tokenizer = tokenizers.Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
tokenizer.no_padding()
tokenizer.enable_truncation(256)
session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), providers=["CPUExecutionProvider"])
results = []
for text in sys.argv[1:]:
    ids = np.array([tokenizer.encode(text).ids])
    mean = session.run(None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})[0][0].mean(axis=0)
    results.append({"ids": ids[0].tolist(), "embedding": (mean / np.linalg.norm(mean)).tolist()})
print(json.dumps(results))
`;

export async function minilmDirectly(texts: string[]): Promise<{ ids: number[]; embedding: number[] }[]> {
  return JSON.parse(await output(['python3', '-c', MINILM, ...texts]));
}

/** The probabilities of torchvision's ResNet-18 for `file`, which the Python in `image` makes a tensor of. */
export function resnetDirectly(image: string, file = PHOTO): Promise<number[]> {
  const code = `
import sys, torch, PIL.Image
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torchvision import models, transforms as T
model = models.resnet18().eval()
model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
normalise = T.Compose([T.ToTensor(), T.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])])
file = sys.argv[1]
print(model((${image})[None]).softmax(1)[0].tolist())`;
  return directly(WITH_TORCH, code, file);
}

/** Holds the two ensembles, as prepare.py last wrote them, against PyTorch and ONNX Runtime. */
export async function checkTwoEnsembles(tolerance: number) {
  const local = await emulateExample('two-ensembles');
  const texts = ['A fox is running through the snow.', 'Ça coûte très cher 🙂', 'Friday'];
  const env = { AWS_ENDPOINT_URL_SAGEMAKER_RUNTIME: local.url, AWS_DEFAULT_REGION: 'us-east-1' };
  const client = ['python3', join(exampleFolder('two-ensembles'), 'client.py'), 'Pipelines', PHOTO, ...texts];
  // boto3 would not wait for the installs of a first run.
  for (const TargetModel of ['images.tar.gz', 'texts.tar.gz'])
    await expect(local.send('Pipelines', '', { TargetModel })).rejects.toMatchObject({ OriginalStatusCode: 400 });
  const { classes, embeddings } = JSON.parse(await output(client, { env }));

  const expected = await resnetDirectly('normalise(T.Resize((224, 224))(PIL.Image.open(file)))');
  const best = expected.indexOf(Math.max(...expected));
  expect(classes[0]).toMatch(new RegExp(`^[\\d.]+:${best}:.*cat`));
  // Two libraries never resize quite alike, so the graph is also held to PyTorch's answer on the same pixels.
  const jpeg = [...readFileSync(PHOTO)];
  const call = (model: string, name: string) =>
    local.outputs(
      'Pipelines',
      { inputs: [{ name, datatype: 'UINT8', shape: [1, jpeg.length], data: jpeg }] },
      { TargetModel: 'images.tar.gz', CustomAttributes: `model=${model}` },
    );
  const [{ probabilities }, { image }] = [await call('classify', 'jpeg'), await call('preprocess', 'file')];
  expect(largestDifference(probabilities, expected)).toBeLessThan(0.1);
  const pixels = join(folder({ pixels: Buffer.from(Float32Array.from(image).buffer) }), 'pixels');
  const exact = await resnetDirectly('torch.from_file(file, size=150528).view(224, 224, 3).permute(2, 0, 1)', pixels);
  expect(largestDifference(probabilities, exact)).toBeLessThan(tolerance);

  const reference = (await minilmDirectly(texts)).map(({ embedding }) => embedding);
  expect(largestDifference(embeddings, reference)).toBeLessThan(tolerance);
  return local;
}
