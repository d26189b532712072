// What model files say about the libraries that wrote them. No file is ever unpickled.

import { posix } from 'node:path';
import { finding } from '../base/findings';
import { readBooster } from '../files/booster-file';
import { kerasMajorOf } from '../files/keras-file';
import type { ModelFiles } from '../files/model-files';
import { type PickleFile, readPickle } from '../files/pickle-file';
import { readPretrainedConfig } from '../files/pretrained-config';
import { VENDORED } from '../python/imports';
import { packageOfModule } from '../python/modules';
import { isAtLeast } from '../python/versions';
import type { Clue } from './clue';

/** What the model can do with its files, so that one which it never opens does not decide its environment. */
export interface Reader {
  readonly unpickles: boolean;
  readonly loadsKeras: boolean;
  /** Whether the environment has this package already. */
  has(name: string): boolean;
}

/** The release days of NumPy 2.0, torch 2.1 and TensorFlow 2.11. Each left a new mark in the files that it wrote. */
export const NUMPY_2_DAY = '2024-06-16';
const [TORCH_2_1_DAY, TENSORFLOW_2_11_DAY] = ['2023-10-04', '2022-11-18'];

/** The last TensorFlow that comes with Keras 2. */
const WITH_KERAS_2 = 'tensorflow==2.15.1';

/** The first scikit-learn with wheels for Python 3.7, which is the oldest that the worker runs on. */
const OLDEST_SKLEARN = '0.19.2';

const NEVER_A_MODEL = /\.(py|pyc|so|txt|md|csv|ya?ml|png|jpe?g|safetensors|onnx|npy|npz|whl)$/;

/** A folder of data may hold any number of files, and a model's own are never this many. */
const MAX_FILES = 1000;

export function* fileClues(files: ModelFiles, folders: readonly string[], reader: Reader): Generator<Clue> {
  const paths = folders.flatMap((folder) => files.filesUnder(folder).map(({ path }) => path));
  const depthOf = (path: string) => path.split('/').length;
  const candidates = paths.filter((path) => !NEVER_A_MODEL.test(path) && !VENDORED.test(path));
  for (const file of candidates.sort((a, b) => depthOf(a) - depthOf(b)).slice(0, MAX_FILES)) {
    const pickle = reader.unpickles ? readPickle(files, file) : undefined;
    if (pickle) yield* pickleClues(file, pickle);
    const version = reader.has('xgboost') ? readBooster(files, file)?.version : undefined;
    if (version) yield xgboostClue(file, version);
    if (reader.loadsKeras && kerasMajorOf(files, file) === 2)
      yield { file, observation: 'Keras 2 wrote this', packages: ['tensorflow'], pins: [WITH_KERAS_2] };
    if (posix.basename(file) === 'fingerprint.pb') yield { file, notBefore: TENSORFLOW_2_11_DAY };
    if (/\.(pth?|bin|ckpt)$/.test(file) && files.readTail(file, 2 ** 16).includes('.data/serialization_id'))
      yield { file, notBefore: TORCH_2_1_DAY };
    if (posix.basename(file) === 'config.json' && reader.has('transformers')) yield* transformersClues(files, file);
  }
}

function xgboostClue(file: string, version: string): Clue {
  // Every patch of a release reads the same files, and XGBoost's R package has patch numbers that PyPI lacks.
  const pin = version.startsWith('0.') ? `xgboost==${version}` : `xgboost==${version}.*`;
  const observation = `XGBoost ${version.startsWith('0.') ? 'before 1.0' : version} wrote this`;
  return { file, observation, pins: [pin], isFragile: !isAtLeast(version, '1.6') };
}

function* pickleClues(file: string, pickle: PickleFile): Generator<Clue> {
  const { modules, sklearnVersion, xgboostVersion, opaqueCompression, isBooster, isFromNumpy2 } = pickle;
  if (opaqueCompression) {
    const cause = `this is compressed with ${opaqueCompression}, so the version that wrote it cannot be read here`;
    const fix = 'pin scikit-learn in a requirements.txt, or save it with the default compression';
    yield {
      file,
      packages: opaqueCompression === 'lz4' ? ['lz4'] : [],
      finding: finding('VERSION_UNCERTAIN', { file }, cause, fix),
    };
    return;
  }
  const wrapsEstimator = !isBooster && modules.some((module) => ['xgboost', 'lightgbm'].includes(module));
  const packages = [...modules.map(packageOfModule), ...(wrapsEstimator ? ['scikit-learn'] : [])];
  yield { file, packages, notBefore: isFromNumpy2 ? NUMPY_2_DAY : undefined };
  if (pickle.hasAlignedArrays) yield { file, pins: ['joblib>=1.2'] };
  if (xgboostVersion) yield { ...xgboostClue(file, xgboostVersion), isFragile: true };
  if (sklearnVersion) yield sklearnClue(file, sklearnVersion);
  // These versions import SciPy without declaring it.
  if (sklearnVersion && !isAtLeast(sklearnVersion, '0.20')) yield { file, packages: ['scipy'] };
}

function sklearnClue(file: string, version: string): Clue {
  const observation = `scikit-learn ${version} wrote this`;
  if (isAtLeast(version, OLDEST_SKLEARN)) {
    const pin = `scikit-learn==${version}${version.split('.').length < 3 ? '.*' : ''}`;
    return { file, observation, pins: [pin], isFragile: true };
  }
  const cause = `${observation}, and it may not load with ${OLDEST_SKLEARN}, the oldest version that can be installed`;
  const uncertain = finding('VERSION_UNCERTAIN', { file }, cause, 'save it again with a later version');
  return { file, observation, pins: [`scikit-learn==${OLDEST_SKLEARN}`], isFragile: true, finding: uncertain };
}

/**
 * This is for a script that lists transformers itself, which on AWS got the newest version of its day. Such a version
 * reads every earlier model, so the config gives only a minimum.
 */
function* transformersClues(files: ModelFiles, file: string): Generator<Clue> {
  const { library, version = '' } = readPretrainedConfig(files, posix.dirname(file).replace(/^\.$/, '')) ?? {};
  if (library === 'transformers' && version) yield { file, pins: [`transformers>=${version.split('.', 2).join('.')}`] };
}
