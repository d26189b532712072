import { copyFileSync, existsSync, mkdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { AssetStaging } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { filesIn } from '../../core/files/inventory';
import { assemblyStorage, explainFullDisk, writingTo } from '../../core/files/storage';
import { stageOf } from './directories';

/** Runs work that fills a folder of the cloud assembly. A failure is explained, and leaves none of the folder. */
export function writeInAssembly(scope: Construct, directory: string, write: () => void): void {
  try {
    writingTo(assemblyStorage(stageOf(scope).assetOutdir), write);
  } catch (error) {
    if (existsSync(directory)) rmSync(directory, { recursive: true, force: true });
    throw error;
  }
}

/**
 * Has `stage` declare the folder `source` as an asset, and completes the CDK's copy of it. The CDK reuses any copy that
 * exists, even one that was interrupted or has lost files since.
 */
export function stageWhole<T extends Construct>(scope: Construct, source: string, stage: () => T): T {
  try {
    const construct = stage();
    for (const child of construct.node.findAll())
      if (child instanceof AssetStaging && child.sourcePath === source) complete(child.absoluteStagedPath, source);
    return construct;
  } catch (error) {
    throw explainFullDisk(error, assemblyStorage(stageOf(scope).assetOutdir));
  }
}

function complete(copy: string, source: string): void {
  for (const path of filesIn(source)) {
    const [from, to] = [join(source, path), join(copy, path)];
    if (statSync(to, { throwIfNoEntry: false })?.size === statSync(from).size) continue;
    mkdirSync(dirname(to), { recursive: true });
    copyFileSync(from, to);
  }
}
