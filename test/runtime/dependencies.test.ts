// Tests the installation of requirements at load time, with the real uv.
import { existsSync, readdirSync, truncateSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { listen } from '../support/aws';
import { folder, OLD_PYTHON, under } from '../support/files';
import { ONE_WORKER, pythonModel, X_TO_Y } from '../support/models';
import { answering, INDEX_CREDENTIALS, privateIndex, wheel } from '../support/python-index';
import { row, Server, serve, startFailure } from '../support/server';

const ONE = { SAGEMAKER_MODEL_SERVER_WORKERS: '1' };
const needsSix = {
  ...pythonModel('m', 'import six\nreturn x * six.PY3', X_TO_Y + ONE_WORKER),
  'm/requirements.txt': 'six==1.16.0\n',
};

test('requirements are installed into the cache once, or again if damaged, by a uv that is fetched where there is none', async () => {
  const PATH = process.env.PATH.split(delimiter)
    .filter((each) => !each.includes('.cache'))
    .join(delimiter);
  const env = { SMSERVE_CACHE_DIR: folder(), PATH };
  const first = await serve(needsSix, env);
  expect((await first.invoke(row(3))).outputs).toEqual({ y: [3] });
  expect(first.stdout).toMatch(/installing numpy, m\/requirements.txt.*the environment has numpy==2.4.6, six==1.16.0/s);
  expect((await serve(needsSix, env)).stdout).not.toContain('installing');

  // The file is a hard link into uv's own cache, which is thus damaged too.
  const environments = join(env.SMSERVE_CACHE_DIR, 'python');
  const six = readdirSync(environments, { recursive: true, encoding: 'utf8' }).find((path) => path.endsWith('/six.py'));
  truncateSync(join(environments, six), 100);
  expect((await (await serve(needsSix, env)).invoke(row(3))).outputs).toEqual({ y: [3] });
});

test.each([
  ['six>=one', /^INSTALL_FAILED: .*cannot install .*six>=one/s],
  ['six==99', /^INSTALL_FAILED: .*there is no version of six==99/s],
])("a failed install of %s quotes the installer's reason and leaves nothing", async (line, failure) => {
  const cache = folder();
  expect(await startFailure({ ...needsSix, 'm/requirements.txt': line }, { SMSERVE_CACHE_DIR: cache })).toMatch(
    failure,
  );
  expect([...readdirSync(join(cache, 'python')), ...readdirSync(join(cache, 'recipes'))]).toEqual([]);
});

test('requirements replace a pinned default that does not suit them', async () => {
  const [file, content] = await wheel('old', '1.0', 0, 'numpy<2');
  const files = { ...answering('numpy.__version__[:2]', 'import numpy'), [file]: content, 'requirements.txt': file };
  expect((await (await serve(files, ONE)).invoke('')).json).toEqual(['1.']);
});

test("wheels and source folders of the archive are installed, and the archive's files stay as they were", async () => {
  const [first, second] = [await wheel('first', '1.0', 1), await wheel('second', '1.0', 2)];
  const root = folder({
    ...answering('first.VALUE, second.VALUE, third.VALUE', 'import first, second, third'),
    'code/lib/requirements.txt': Buffer.from(`\uFEFF/opt/ml/model/${first[0]}\r\n-r more.txt\r\n`, 'utf16le'),
    'code/lib/more.txt': '--find-links wheels\nsecond\n-e ./source',
    [first[0]]: first[1],
    [`wheels/${second[0]}`]: second[1],
    'source/setup.py': 'import setuptools; setuptools.setup(name="third", version="1", py_modules=["third"])',
    'source/third.py': 'VALUE = 3',
  });
  const before = readdirSync(root, { recursive: true });
  expect((await (await serve(root, ONE)).invoke('')).json).toEqual([1, 2, 3]);
  expect(readdirSync(root, { recursive: true })).toEqual(before);
});

test('archives load concurrently, each with its own requirements, while /ping responds', async () => {
  let open: (value?: unknown) => void;
  const gate = new Promise((resolve) => {
    open = resolve;
  });
  const index = await privateIndex([await wheel('inhouse', '1.0', 1), await wheel('inhouse', '2.0', 2)], gate);
  const versions = { a: '1.0', b: '2.0', c: '1.0' };
  const archives = Object.entries(versions).map(([name, version]) =>
    under(name, {
      ...answering('inhouse.VALUE', 'import inhouse'),
      'code/requirements.txt': `inhouse==${version} # ${name}`,
    }),
  );
  const root = folder(Object.assign({}, ...archives));
  const env = {
    SMSERVE_PYTHON_INDEX_URL: index.url,
    SMSERVE_PYTHON_INDEX_CREDENTIALS: INDEX_CREDENTIALS,
    SMSERVE_CACHE_DIR: folder(),
  };
  const server = await new Server(root, { args: ['--multi-model', '--port', '0'], env }).until('ready');

  const names = Object.keys(versions);
  const loads = Promise.all(
    names.map((name) => server.request('POST', '/models', { model_name: name, url: join(root, name) })),
  );
  await expect.poll(() => index.downloads.length, { timeout: 100_000 }).toBeGreaterThan(0);
  expect((await server.request('GET', '/ping')).status).toBe(200);
  open();
  expect((await loads).map(({ text }) => text)).toEqual(['', '', '']);
  const responses = await Promise.all(names.map((name) => server.request('POST', `/models/${name}/invoke`, '')));
  expect(responses.map(({ json }) => json)).toEqual([[1], [2], [1]]);
  expect(readdirSync(join(env.SMSERVE_CACHE_DIR, 'python'))).toHaveLength(2);
  expect(server.stdout).not.toContain('s3cret');
});

test('two servers that install the same at once both get it', async () => {
  const env = { SMSERVE_CACHE_DIR: folder() };
  const servers = await Promise.all([serve(needsSix, env), serve(needsSix, env)]);
  for (const server of servers) expect((await server.invoke(row(3))).outputs).toEqual({ y: [3] });
  expect(readdirSync(join(env.SMSERVE_CACHE_DIR, 'python'))).toHaveLength(1);
});

describe('a failed download changes no version', () => {
  /** Serves an index that has a later torch than the default, and responds with `status` for the default's wheel. */
  async function indexWith(status: number | undefined) {
    const wheels = new Map([
      await wheel('torch', '2.16.0', 16),
      ...(status ? [await wheel('torch', '2.13.0', 13)] : []),
    ]);
    const url = await listen(({ url }, response) => {
      const [file, links] = [url.slice(1), [...wheels.keys()].map((name) => `<a href="/${name}">${name}</a>`)];
      if (url === '/simple/torch/') return response.writeHead(200, { 'content-type': 'text/html' }).end(links.join(''));
      response.writeHead(wheels.has(file) ? (file.includes('2.13') ? status : 200) : 404).end(wheels.get(file));
    });
    return { ...ONE, SMSERVE_PYTHON_INDEX_URL: `${url}/simple`, UV_HTTP_RETRIES: '0' };
  }
  const script = answering('torch.VALUE', 'import torch');

  test.each([
    [503, /^INSTALL_FAILED: .*torch.*503/s],
    [404, /^INSTALL_FAILED: .*torch.*404/s],
    [undefined, /^INSTALL_FAILED: .*no version of torch==2.13.0.*pin it in the requirements/s],
  ])("where the default's wheel gives %s", async (status, failure) => {
    expect(await startFailure(script, await indexWith(status))).toMatch(failure);
  });

  test('when the Python version is unavailable', async () => {
    const env = { SMSERVE_PYTHON_VERSION: '3.99', UV_PYTHON_DOWNLOADS: 'never' };
    expect(await startFailure(needsSix, env)).toMatch(/Python 3.99 is not installed and could not be downloaded/);
  });
});

test.runIf(existsSync(OLD_PYTHON))(
  'a default that this Python cannot have is replaced by the nearest version, with a warning',
  async () => {
    const PATH = [process.env.PATH, join(OLD_PYTHON, 'bin')].join(delimiter);
    const server = await serve(needsSix, { SMSERVE_PYTHON_VERSION: '3.7', PATH, SMSERVE_CACHE_DIR: folder() });
    expect(server.stdout).toContain('numpy is 1.21.6, since the default 2.4.6 does not suit');
  },
);

test('a missing Python is named', async () => {
  expect(await startFailure(needsSix, { SMSERVE_PYTHON: 'python0' })).toContain(
    'need Python 3.7 or later, but python0 was not found',
  );
});
