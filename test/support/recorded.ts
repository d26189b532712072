import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Files, ROOT } from './files';

export const RECORDED = join(ROOT, 'test/recorded');

/** The files of a recorded case's `archive` or `code` folder. */
export function recorded(name: string, part = 'archive'): Files {
  const root = join(RECORDED, name, part);
  const paths = readdirSync(root, { recursive: true, encoding: 'utf8' });
  const files = paths.filter((path) => statSync(join(root, path)).isFile());
  return Object.fromEntries(files.map((path) => [path, readFileSync(join(root, path))]));
}

/** A forest of scikit-learn 1.2.1 that takes seven columns, as `model.joblib`. */
export const FOREST = recorded('sklearn-forest-pipeline');

/** A booster of XGBoost 1.7 in JSON form that takes four columns and gives three probabilities, as `xgboost-model`. */
export const BOOSTER = recorded('xgboost-json-multiclass');

/** A tiny BERT with three labels, saved by transformers 4.51.3. */
export const BERT = recorded('huggingface-text-classification');

/** The name of the recorded case whose requests are images. */
export const IMAGE_CLASSIFIER = 'huggingface-image-classification';

/** Two rows for `FOREST`, whose classes are 0 and 1. */
export const WINES = '14.23,1.71,2.43,15.6,127.0,2.8,3.06\n12.0,0.92,2.0,19.0,86.0,2.42,2.26\n';

export const LOAD_JOBLIB = 'import joblib\ndef model_fn(folder): return joblib.load(folder + "/model.joblib")\n';

export function withConfig(files: Files, changes: object): Files {
  return { ...files, 'config.json': JSON.stringify({ ...JSON.parse(String(files['config.json'])), ...changes }) };
}
