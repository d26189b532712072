import { ForksPoolWorker, type PoolRunnerInitializer } from 'vitest/node';
import { IMAGE_NODE } from '../../scripts/setup/image-node.mjs';

class ImageNodeWorker extends ForksPoolWorker {
  /** Vitest has no option for the program to fork. It forks before its first `await`, and `fork` reads `execPath`. */
  override start() {
    const { execPath } = process;
    process.execPath = IMAGE_NODE;
    try {
      return super.start();
    } finally {
      process.execPath = execPath;
    }
  }
}

/** Runs test files on the image's Node. The servers that they start inherit it through `process.execPath`. */
export const imageNodePool: PoolRunnerInitializer = {
  name: 'image-node',
  createPoolWorker: (options) => new ImageNodeWorker(options),
};
