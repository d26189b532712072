import type { Finding } from '../../core/base/findings';
import type { Port } from './ports';
import type { StepSpec } from './spec';

/** The number of rows that a step takes at once, where its files allow any number. */
export const DEFAULT_BATCH_SIZE = 32;

/** What a step's files say about it, and what it puts into the archive. */
export interface ReadStep {
  readonly spec: StepSpec;
  /** The model's name in the archive. It differs from the step's only for a model whose own config names it. */
  readonly modelName: string;
  readonly inputs: readonly Port[];
  /** It is called once, when the inputs have been joined, since they may decide the outputs' shapes. */
  outputs(): readonly Port[];
  /** Fills in what no neighbour decided, once the whole pipeline is wired. It is given the outputs that are used. */
  settle?(outputs: readonly Port[]): void;
  /** Its `max_batch_size`, which is 0 for a step that gets each request whole. */
  readonly batchSize: number;
  /** Whether each row of its outputs depends on the same row of its inputs alone. */
  readonly keepsRowsApart: boolean;
  /** The fields of its config beside the tensors and parameters. It is undefined for a model that brings a config. */
  readonly config?: object;
  readonly parameters?: StepSpec['parameters'];
  /** The user's files and folders by their paths in the archive. */
  readonly links?: Readonly<Record<string, string>>;
  /** The files that are written for it, by their paths in the archive. */
  readonly texts?: Readonly<Record<string, string>>;
  readonly findings?: readonly Finding[];
}
