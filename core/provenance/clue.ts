import type { Finding } from '../base/findings';

/** One thing that a model's files or code say about the environment that they need. */
export interface Clue {
  readonly file: string;
  readonly line?: number;
  /** What was found, to begin a message about the file. */
  readonly observation?: string;
  /** The packages to install, although no code may import them. */
  readonly packages?: readonly string[];
  /** The versions that it calls for, such as `scikit-learn==1.2.1`. */
  readonly pins?: readonly string[];
  /** Set where another version than the pinned one may not load the file, so that a conflict deserves a warning. */
  readonly isFragile?: boolean;
  readonly notBefore?: string;
  readonly numpyBefore?: string;
  readonly finding?: Finding;
}
