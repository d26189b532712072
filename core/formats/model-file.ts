import type { Signature } from '../config/signature';

/** What a model file says of itself, read without its weights. */
export interface ModelFileFacts {
  readonly signature: Signature;
  /** Whether every tensor has a shape here. The engine infers any other, so it may derive another config. */
  readonly hasAllShapes: boolean;
  /** The files beside it that hold its weights. */
  readonly dataFiles: readonly string[];
  /** Whether it has a variables folder to load, as every SavedModel of TensorFlow 2 has. */
  readonly hasCheckpoint?: boolean;
}
