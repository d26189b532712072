// These install torch and transformers for themselves. In test/frameworks/hugging-face.test.ts they share an environment.
import { describe, test } from 'vitest';
import { checkHubExample } from '../support/hub-example';
import { IMAGE_CLASSIFIER } from '../support/recorded';
import { replay } from '../support/replay';

describe('in the environment that its files call for', { timeout: 900_000 }, () => {
  test('an image classifier answers as recorded', () => replay(IMAGE_CLASSIFIER));

  test('the example serves DistilBERT from the Hub', () => checkHubExample());
});
