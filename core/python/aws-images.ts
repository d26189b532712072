// The Python and the main packages of AWS's inference images, for the `compatibleWith` option.

import type { ValueType } from '../base/setting';

const REPOSITORIES = [
  'huggingface-pytorch-inference',
  'pytorch-inference',
  'sagemaker-scikit-learn',
  'sagemaker-xgboost',
  'tensorflow-inference',
] as const;

export type AwsRepository = (typeof REPOSITORIES)[number];

export interface AwsImage {
  /** The repository and the tag. */
  readonly name: string;
  readonly repository: AwsRepository;
  /** Undefined where the tag does not tell, or names a Python that the worker cannot run on. */
  readonly python?: string;
  /** The versions of its main packages. A name with no tag has none, and only says which container an archive is for. */
  readonly pins: readonly string[];
}

/** The tags of these two repositories do not spell their versions out. Each has its Python, if known, and its pins. */
const RELEASES: Readonly<Record<string, string>> = {
  'sagemaker-scikit-learn:0.20.0': '3.7 scikit-learn==0.20.* numpy==1.19.5 pandas==0.25.*',
  'sagemaker-scikit-learn:0.23-1': '3.7 scikit-learn==0.23.2 numpy==1.19.2 pandas==1.1.3 scipy==1.5.3',
  'sagemaker-scikit-learn:1.0-1': '3.8 scikit-learn==1.0.2 numpy==1.24.1 pandas==1.1.3 scipy==1.8.0',
  'sagemaker-scikit-learn:1.2-1': '3.9 scikit-learn==1.2.1 numpy==1.24.1 pandas==1.1.3 scipy==1.8.0',
  'sagemaker-scikit-learn:1.4-2': '3.10 scikit-learn==1.4.2 numpy==2.1.*',
  'sagemaker-scikit-learn:1.4-2-py312': '3.12 scikit-learn==1.9.0 numpy==2.5.1 pandas==2.2.3 scipy==1.18.0',
  'sagemaker-xgboost:0.90-1': '3.7 xgboost==0.90 numpy==1.18.4 pandas==1.0.4 scikit-learn==0.23.1',
  'sagemaker-xgboost:0.90-2': '3.7 xgboost==0.90 numpy==1.18.4 pandas==1.0.4 scikit-learn==0.23.1',
  'sagemaker-xgboost:1.0-1': '3.7 xgboost==1.0.* pandas==1.1.3 scikit-learn==0.24.1',
  'sagemaker-xgboost:1.2-1': '3.7 xgboost==1.2.0 numpy==1.21.6 pandas==1.1.3 scikit-learn==0.23.2 scipy==1.5.3',
  'sagemaker-xgboost:1.2-2': '3.7 xgboost==1.2.0 numpy==1.21.6 pandas==1.1.3 scikit-learn==0.23.2 scipy==1.5.3',
  'sagemaker-xgboost:1.3-1': '3.7 xgboost==1.3.3 numpy==1.21.6 pandas==1.2.4 scikit-learn==0.24.1 scipy==1.6.2',
  'sagemaker-xgboost:1.5-1': '3.8 xgboost==1.5.2 numpy==1.24.4 pandas==1.5.3 scikit-learn==0.24.1 scipy==1.8.0',
  'sagemaker-xgboost:1.7-1': '3.9 xgboost==1.7.4 numpy==1.24.1 pandas==1.2.4 scikit-learn==0.24.1 scipy==1.8.0',
  'sagemaker-xgboost:3.0-5': '3.10 xgboost==3.0.5 numpy==2.1.*',
  'sagemaker-xgboost:3.2-0': 'xgboost==3.2.0',
};

/** The package whose version begins the tag, in the repositories whose tags spell their versions out. */
const LEADING_PACKAGE: Partial<Record<AwsRepository, string>> = {
  'huggingface-pytorch-inference': 'torch',
  'pytorch-inference': 'torch',
  'tensorflow-inference': 'tensorflow',
};

function pin(name: string, version: string): string {
  return `${name}==${version}${version.split('.').length < 3 ? '.*' : ''}`;
}

/** Takes a repository, with or without its registry and its tag. Returns undefined for one that is not known. */
export function awsImageNamed(text = ''): AwsImage | undefined {
  const name = text.replace(/^.*\//, '');
  const [written, tag] = name.split(':');
  const repository = REPOSITORIES.find((each) => each === written);
  if (!repository) return undefined;
  if (tag === undefined) return { name, repository, pins: [] };

  const leading = LEADING_PACKAGE[repository];
  if (!leading) {
    const words = RELEASES[name.replace(/-cpu-py3$/, '')]?.split(' ');
    const pins = words?.filter((word) => word.includes('=='));
    return pins && { name, repository, python: words?.find((word) => !pins.includes(word)), pins };
  }
  const version = /^\d+\.\d+(\.\d+)?(?=-|$)/.exec(tag)?.[0];
  const transformers = /-transformers(\d+\.\d+(\.\d+)?)/.exec(tag)?.[1];
  const minor = /-py3([7-9]|1\d)\b/.exec(tag)?.[1];
  if (!version || (repository === 'huggingface-pytorch-inference' && !transformers)) return undefined;
  const pins = [pin(leading, version), ...(transformers ? [pin('transformers', transformers)] : [])];
  return { name, repository, python: minor && `3.${minor}`, pins };
}

function tagsOf(repository: AwsRepository): string {
  const names = Object.keys(RELEASES).filter((name) => name.startsWith(repository));
  return `${repository} with the tag ${names.map((name) => name.split(':')[1]).join(', ')}`;
}

export const awsImageName: ValueType<string> = {
  expected:
    "one of AWS's images, such as pytorch-inference:2.0.1-gpu-py310, tensorflow-inference:2.12-cpu or " +
    `huggingface-pytorch-inference:1.13.1-transformers4.26.0-cpu-py39; or ${tagsOf('sagemaker-scikit-learn')}; or ${tagsOf('sagemaker-xgboost')}`,
  parse: (text) => awsImageNamed(text)?.name,
};
