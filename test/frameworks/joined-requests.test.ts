// Requests that our default handlers run as one call of the library, and what keeps a request out of such a call.
import { describe, expect, test } from 'vitest';
import { type Files, folder, ROOT, under } from '../support/files';
import { directly, made, typed, WITH_FORESTS } from '../support/frameworks';
import { BOOSTER, FOREST, LOAD_JOBLIB, WINES } from '../support/recorded';
import { serve, serveMany } from '../support/server';
import { sendTogether } from '../support/together';

const ONE = { SAGEMAKER_MODEL_SERVER_WORKERS: '1' };
const [CSV, JSON_TYPE] = [typed('text/csv'), typed('application/json')];
const WANTS_JSON = { ...CSV, accept: 'application/json' };

type Request = [body: string, headers: Record<string, string>];

/** Checks that every request gets the same response alone and among the others, and returns how many batches those took. */
async function batchesOf(files: Files, requests: Request[], env = {}) {
  const server = await serve(files, { ...ONE, ...env });
  const sends = requests.map((request) => () => server.invoke(...request));
  const alone = [];
  // The server learns from these that a request is quick, and so that many may go together.
  for (const send of [...sends, ...sends, ...sends]) alone.push(await send());
  const { replies, batches } = await sendTogether(server, server.loadedModels[0], sends);
  const seen = ({ status, text, headers }) => [status, headers.get('content-type'), text];
  expect(replies.map(seen)).toEqual(alone.slice(0, sends.length).map(seen));
  expect(replies.filter(({ status }) => status === 200).length).toBeGreaterThan(4);
  return batches;
}

const FOUR_COLUMNS: Request[] = [
  ['0.1,0.2,0.3,0.4', CSV],
  ['-1.5,2e+00,3,-4\n', CSV],
  ['1,,-3,4\n-2,-2,1,1', WANTS_JSON],
  ['5.1,3.5,1.4,0.2', WANTS_JSON],
  ['1,2,3', CSV],
  ['1,2,3,4,5', CSV],
  ['1,x,3,4', CSV],
  ['', CSV],
  ['0:1 2:-1', typed('text/libsvm')],
  ['1,2,3,4', { ...CSV, accept: 'text/html' }],
];

const [FIRST, SECOND] = WINES.split('\n');
const SEVEN_COLUMNS: Request[] = [
  [FIRST, CSV],
  [SECOND, { ...CSV, accept: 'text/csv' }],
  [WINES, CSV],
  [`[${SECOND}]`, JSON_TYPE],
  [`[[${FIRST}], [${SECOND}]]`, JSON_TYPE],
  ['[[1, 2]]', JSON_TYPE],
  ['[[1, 2', JSON_TYPE],
  [FIRST.replace('1.71', '92%'), CSV],
];

describe('each request gets the response that it would alone', () => {
  test.each<[string, () => Files, Request[], object]>([
    ['a booster', () => ({ 'xgboost-model': made('forests/binary.json') }), FOUR_COLUMNS, WITH_FORESTS],
    ['a booster of XGBoost 1.7 with three classes', () => BOOSTER, FOUR_COLUMNS, {}],
    ['a forest', () => FOREST, SEVEN_COLUMNS, {}],
    [
      'a forest, beside a row that it refuses',
      () => FOREST,
      [...SEVEN_COLUMNS, [FIRST.replace('1.71', 'inf'), CSV]],
      {},
    ],
    ['a forest with only model_fn', () => ({ ...FOREST, 'code/inference.py': LOAD_JOBLIB }), SEVEN_COLUMNS, {}],
  ])('%s', async (_title, files, requests, env) => {
    expect(await batchesOf(files(), requests, env)).toBeLessThan(requests.length / 2);
  });

  test.each<[string, string, object]>([
    ['a hook for requests', `${LOAD_JOBLIB}def predict_fn(data, model): return [data.size]`, {}],
    ['the setting', LOAD_JOBLIB, { SMSERVE_JOIN_REQUESTS: 'false' }],
  ])('%s keeps them apart', async (_title, script, env) => {
    expect(await batchesOf({ ...FOREST, 'code/inference.py': script }, SEVEN_COLUMNS, env)).toBe(SEVEN_COLUMNS.length);
  });
});

test("only estimators that are wholly the library's, and that keep rows apart, are joined", async () => {
  const code = `import json, sys
sys.path.insert(0, sys.argv[1])
import numpy as np, xgboost
from sklearn import compose, decomposition, dummy, ensemble, linear_model, model_selection, neighbors, pipeline, preprocessing, svm
from smserve_worker.handlers.sklearn_rows import keeps_rows_apart

class Own(linear_model.Ridge): pass
def before(step): return pipeline.make_pipeline(step, linear_model.Ridge())
x, y = np.random.rand(20, 3), np.arange(20) % 2
models = {
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=2),
    "columns": before(compose.make_column_transformer((preprocessing.StandardScaler(), [0]), remainder="passthrough")),
    "search": model_selection.GridSearchCV(before(decomposition.PCA()), {}, cv=2),
    "wrapper": xgboost.XGBClassifier(n_estimators=2),
    "subclass": Own(),
    "subclass within": ensemble.BaggingRegressor(Own()),
    "function": before(preprocessing.FunctionTransformer(np.sort, kw_args={"axis": 0})),
    "kernel": svm.SVC(kernel=lambda a, b: a @ b.T),
    "neighbours": neighbors.KNeighborsClassifier(),
    "iterative": before(decomposition.NMF(2)),
    "random": dummy.DummyClassifier(strategy="uniform"),
}
print(json.dumps([name for name, model in models.items() if keeps_rows_apart(model.fit(x, y))]))`;
  expect(await directly(WITH_FORESTS, code, `${ROOT}/runtime/python`)).toEqual([
    'boosting',
    'columns',
    'search',
    'wrapper',
  ]);
});

test.runIf(process.platform === 'linux')(
  'scikit-learn is imported early only for a script that cannot tell',
  async () => {
    const script = (first: string) =>
      `import os, sys\n${first}\nWAS = "sklearn" in getattr(sys, "modules")\n${LOAD_JOBLIB}`;
    const probe = 'def predict_fn(data, model): return [WAS]';
    const archive = (first: string, others = {}) => ({
      'model.joblib': made('forests/text.joblib'),
      'code/inference.py': script(first) + probe,
      ...others,
    });
    const root = folder({
      ...under('plain', archive('')),
      ...under('variable', archive('os.environ["SKLEARN_ASSUME_FINITE"] = "1"')),
      ...under('nested', archive('import utils.env', { 'code/utils/env.py': 'import os\nos.environ.update(A="1")' })),
      ...under('shadow', archive('', { 'code/statistics.py': '', 'code/timeit.py': '' })),
    });
    const { load, invoke } = await serveMany(root, WITH_FORESTS);
    const answers = [];
    for (const name of ['plain', 'variable', 'nested', 'shadow']) {
      expect((await load(name)).status).toBe(200);
      answers.push(...(await invoke(name, [[1]])).json);
    }
    expect(answers).toEqual([true, false, false, false]);
  },
);
