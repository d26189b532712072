// Replays what the serving code of AWS's containers answered. Each archive gets the environment that its files call for.
import { readdirSync } from 'node:fs';
import { test } from 'vitest';
import { IMAGE_CLASSIFIER, RECORDED } from '../support/recorded';
import { replay } from '../support/replay';

// The image classifier would install torch once more, so hugging-face.test.ts replays it in an environment that exists.
const NAMES = readdirSync(RECORDED).filter((name) => !name.endsWith('.md') && name !== IMAGE_CLASSIFIER);

test.each(NAMES)('%s', { timeout: 900_000 }, (name) => replay(name));
