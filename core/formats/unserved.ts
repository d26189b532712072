// Archives for servers that the bundled runtime does not replace. Naming one beats saying that it holds no model.

import { posix } from 'node:path';
import { type Finding, finding } from '../base/findings';
import type { ModelFiles } from '../files/model-files';

export const OWN_CONTAINER_FIX = 'deploy it on an image of that server, with Runtime.fromContainer(IMAGE)';

interface Kind {
  readonly what: string;
  /** Matches the name of a file at the top that marks it. */
  readonly name: RegExp;
  /** Where the name is not enough, matches the start or the end of that file. */
  readonly content?: RegExp;
  /** Set where the file looks like one that we serve, and is certain to fail. */
  readonly isDecisive?: true;
}

const KINDS: readonly Kind[] = [
  { what: 'an MLflow model', name: /^MLmodel$/ },
  { what: 'a model for DJL Serving', name: /^serving\.properties$/ },
  { what: 'a model for DJL Serving', name: /^model\.py$/, content: /^\s*(from|import) djl_python\b/m },
  { what: 'an OpenVINO model', name: /\.xml$/, content: /<net\s[^>]*\bversion=/ },
  { what: 'a model compiled for AWS Neuron', name: /\.(neff|neuron)$/, isDecisive: true },
  {
    what: 'a model compiled for AWS Neuron',
    name: /\.pth?$/,
    content: /__torch__\/torch_neuronx?\//,
    isDecisive: true,
  },
  {
    what: 'a model compiled for AWS Neuron',
    name: /^inference\.py$/,
    content: /^(from|import) [^#\n]*\b(torch[._]neuronx?|optimum\.neuron|transformers_neuronx)\b/m,
    isDecisive: true,
  },
  { what: "a model of one of SageMaker's built-in algorithms", name: /^model_algo-\d+$/ },
  { what: 'an MXNet model', name: /-symbol\.json$/ },
];

const SEARCHED_BYTES = 2 ** 16;

export interface Unserved {
  readonly finding: Finding;
  readonly isDecisive: boolean;
}

/** Looks in these folders, and in their `code` folders, for the mark of another server. */
export function findUnserved(files: ModelFiles, folders: readonly string[]): Unserved | undefined {
  const paths = [...folders, ...folders.map((folder) => posix.join(folder, 'code'))].flatMap((folder) =>
    files.children(folder).map((name) => posix.join(folder, name)),
  );
  const ends = (file: string) =>
    Buffer.concat([files.readHead(file, SEARCHED_BYTES), files.readTail(file, SEARCHED_BYTES)]).toString('latin1');
  for (const { what, name, content, isDecisive = false } of KINDS) {
    const file = paths.find(
      (path) => name.test(posix.basename(path)) && !files.isDirectory(path) && (!content || content.test(ends(path))),
    );
    const cause = `this marks ${what}, which the bundled runtime does not serve`;
    if (file) return { finding: finding('FORMAT_UNSUPPORTED', { file }, cause, OWN_CONTAINER_FIX), isDecisive };
  }
  return undefined;
}
