// The retrieval example, with the real all-MiniLM-L6-v2 and cross-encoder, against PyTorch.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { synthesiseStrictly } from '../support/aws';
import { emulate } from '../support/emulator';
import { exampleFolder } from '../support/examples';
import { folder, ROOT, write } from '../support/files';
import { WITH_TORCH } from '../support/frameworks';
import { output } from '../support/processes';

const EXAMPLE = exampleFolder('retrieval');
const PYTHON = join(WITH_TORCH.SMSERVE_PYTHON, 'bin/python');

const QUERIES = [
  'How do foxes find food in winter?',
  'why is the sky blue',
  'Quelle est la capitale de l’Australie ? 🙂',
  'word '.repeat(300),
];

/** Each text by itself, with no padding, no ONNX and no index. */
const DIRECTLY = `
import json, sys, torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer
torch.set_grad_enabled(False)
load = lambda name, kind: (AutoTokenizer.from_pretrained(name), kind.from_pretrained(name))
words, embedder = load("sentence-transformers/all-MiniLM-L6-v2", AutoModel)
pairs, reranker = load("cross-encoder/ms-marco-MiniLM-L6-v2", AutoModelForSequenceClassification)
embed = lambda text: torch.nn.functional.normalize(embedder(**words(text, truncation=True, max_length=256, return_tensors="pt"))[0].mean(1))[0]
passages = open("passages.txt").read().splitlines()
index, answers = torch.stack([embed(each) for each in passages]), []
for query in sys.argv[1:]:
    near = [passages[at] for at in (index @ embed(query)).topk(40).indices]
    best = torch.tensor([reranker(**pairs(query, each, return_tensors="pt")).logits.item() for each in near]).topk(3)
    answers.append({"labels": [near[at] for at in best.indices], "scores": best.values.tolist()})
print(json.dumps(answers))
`;

test("the pipeline is under 25 lines, and gives PyTorch's passages and scores", { timeout: 900_000 }, async () => {
  const read = (name: string) => readFileSync(join(EXAMPLE, name), 'utf8');
  expect((read('app.ts') + read('search.py')).trimEnd().split('\n').length).toBeLessThan(25);

  const packages = folder();
  const cache = ['--system-certs', '--cache-dir', join(ROOT, '.cache/smserve/uv')];
  await output([
    'uv',
    'pip',
    'install',
    ...cache,
    '--python',
    PYTHON,
    '--target',
    packages,
    'transformers==5.27.1',
    'onnx==1.24.0',
  ]);
  const cwd = write(
    folder(),
    Object.fromEntries(['prepare.py', 'search.py', 'passages.txt'].map((name) => [name, read(name)])),
  );
  const options = { cwd, env: { PYTHONPATH: packages } };
  await output([PYTHON, 'prepare.py'], options);
  const expected = JSON.parse(await output([PYTHON, '-c', DIRECTLY, ...QUERIES], options));

  const local = await emulate(await synthesiseStrictly(join(ROOT, 'dist/examples/retrieval/app.js'), cwd));
  for (const [index, text] of QUERIES.entries()) {
    const { labels, scores } = expected[index];
    const answer = JSON.parse((await local.send('Search', { text })).Body.transformToString());
    expect(answer).toMatchObject({ labels, scores: scores.map((score) => expect.closeTo(score, 3)) });
  }
  expect(expected[0].labels[0]).toContain('Red foxes hunt');
});
