import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ROOT } from '../support/files';
import { output } from '../support/processes';

/** Only text takes the fast path, so the same body as bytes goes to the general reader. */
const COMPARE = `
import json, sys
from smserve_worker.handlers.xgboost_bodies import _PLAIN_ROW, read_csv

def outcome(body):
    try:
        rows = read_csv(body)
        return [str(rows.dtype), rows.shape, rows.tobytes()]
    except Exception as error:
        return str(error)

plain = [body for body in json.load(sys.stdin) if _PLAIN_ROW.fullmatch(body)]
print(json.dumps([len(plain), [body for body in plain if outcome(body) != outcome(body.encode())]]))
`;

test("XGBoost's fast path for one CSV row reads what the general reader does", async () => {
  const cell = fc.oneof(
    fc.stringMatching(/^-?\d{1,30}(\.\d{1,30})?(e[-+]\d\d)?$/),
    fc.stringMatching(/^-?\d{1,3}(\.\d{1,3})?$/),
    fc.constantFrom('000', '-0', '1e+39', '1e-99', '007', '', '1.', ' 1'),
  );
  const body = fc.tuple(fc.array(cell, { minLength: 1, maxLength: 4 }), fc.constantFrom('', '\n', ',', '\r\n'));
  const bodies = fc.sample(body, { seed: 19, numRuns: 4000 }).map(([cells, end]) => cells.join() + end);
  const env = { PYTHONPATH: join(ROOT, 'runtime/python'), PYTHONDONTWRITEBYTECODE: '1' };
  const [plain, different] = JSON.parse(
    await output(['python', '-c', COMPARE], { env, input: JSON.stringify(bodies) }),
  );
  expect(plain).toBeGreaterThan(1000);
  expect(different).toEqual([]);
});
