// Outside a container, a script that names /opt/ml/model gets the archive's folder.
import { expect, test } from 'vitest';
import { folder, under } from '../support/files';
import { ONE_WORKER, pythonModel, X_TO_Y } from '../support/models';
import { row, serve, serveMany, startFailure } from '../support/server';

const reading = (path: string) => ({
  ...pythonModel(
    'm',
    'return x * self.factor',
    X_TO_Y + ONE_WORKER,
    `self.factor = np.fromfile(${path}, np.float32, sep=" ")`,
  ),
  'm/factor.txt': '7',
});

test("in a handler's script, its own modules, its commands and the variables, and in no other path", async () => {
  const server = await serve(
    {
      'a.txt': 'A',
      'code/helper.py': 'from pathlib import Path\nROOT = Path("/opt/ml/model")',
      'code/inference.py': `import json, os, subprocess, helper
def model_fn(model_dir):
    name = "a.txt"
    found = [open(f"/opt/ml/model/{name}").read(), (helper.ROOT / name).read_text(), open(os.environ["FILE"]).read()]
    return [*found, subprocess.getoutput("cat /opt/ml/model/a.txt"), "/opt/ml/models/a", "s3://b/opt/ml/model"]
def transform_fn(model, body, content_type, accept): return json.dumps(model)`,
    },
    { FILE: '/opt/ml/model/a.txt', SAGEMAKER_MODEL_SERVER_WORKERS: '1' },
  );
  expect((await server.invoke({})).json).toEqual(['A', 'A', 'A', 'A', '/opt/ml/models/a', 's3://b/opt/ml/model']);
  expect(server.stdout).toContain('helper.py names /opt/ml/model, and outside a container gets');
});

test("in a model of Triton's Python backend", async () => {
  const server = await serve(reading('"/opt/ml/model/m/factor.txt"'));
  expect((await server.invoke(row(2))).outputs).toEqual({ y: [14] });
});

test('a path that is put together from parts fails with the fix', async () => {
  expect(await startFailure(reading('os.path.join("/opt/ml", "model", "m/factor.txt")'))).toMatch(
    /FileNotFoundError.*write it whole, or build the path from the model's folder/,
  );
});

test('on a multi-model endpoint it fails, as on AWS', async () => {
  const many = await serveMany(folder(under('a', reading('"/opt/ml/model/m/factor.txt"'))));
  expect((await many.load('a')).json.error).toContain("No such file or directory: '/opt/ml/model/m/factor.txt'");
});
