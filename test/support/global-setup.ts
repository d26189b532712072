import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';

/** Runs a script that writes models, unless its folder was last written by the same text. */
function makeModels(name: string, environment: string) {
  const [script, folder] = [`test/support/make_${name}_models.py`, resolve('.cache/models', name)];
  const [stamp, source] = [`${folder}.made-by`, readFileSync(script, 'utf8')];
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === source) return;
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  execFileSync(`.cache/${environment}/bin/python`, [script, folder], { stdio: 'pipe' });
  writeFileSync(stamp, source);
}

export default function setup() {
  makeModels('onnx', 'python');
  makeModels('tensorflow', 'tensorflow');
  makeModels('torch', 'torch');
}
