// Python apps beyond the one in test/e2e/python.test.ts, with the oldest CDK and then with the newest.
import { readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { folder, ROOT, write } from '../support/files';
import { onnxModel } from '../support/models';
import {
  APP,
  installWheel,
  NEWEST_CDK,
  newProject,
  OLDEST_CDK,
  projectWithModel,
  type Wheel,
} from '../support/python-wheel';

const SAME_APP_IN_JAVASCRIPT = `
const { App, Stack, aws_iam } = require(${JSON.stringify(join(ROOT, 'node_modules/aws-cdk-lib'))});
const { EnsembleEndpoint, InstanceType, ModelSource } = require(${JSON.stringify(ROOT)});
const stack = new Stack(new App(), 'Shop');
const endpoint = new EnsembleEndpoint(stack, 'Digits', {
  model: ModelSource.fromAsset('model'),
  instanceType: InstanceType.of('ml.c7i.xlarge'),
  autoScaling: { maxInstances: 4, invocationsPerMinute: 600 },
});
endpoint.grantInvoke(new aws_iam.Role(stack, 'Caller', { assumedBy: new aws_iam.ServicePrincipal('lambda.amazonaws.com') }));
`;

let wheel: Wheel;
beforeAll(async () => {
  wheel = await installWheel();
}, 900_000);

describe('with the oldest CDK that we support', { timeout: 300_000 }, () => {
  test("an endpoint is accepted by the CDK's own constructs", async () => {
    const api = `from aws_cdk import aws_apigateway as gateway
gateway.RestApi(stack, "Api").root.add_method("POST", gateway.SagemakerIntegration(endpoint))
app.synth()`;
    const cwd = projectWithModel(APP.replace('app.synth()', api));
    expect(await wheel.synth(cwd)).toMatchObject({ code: 0 });
    expect(readFileSync(join(cwd, 'cdk.out/Shop.template.json'), 'utf8')).toContain(
      ':runtime.sagemaker:path/endpoints/',
    );
  });

  test("warnings and the packing's progress are shown, and an unchanged model is not read again", async () => {
    const app = APP.replace('ml.c7i.xlarge', 'ml.inf2.xlarge').replaceAll('EnsembleEndpoint', 'SingleModelEndpoint');
    const cwd = write(newProject(app), { ...onnxModel('model/m', 'double'), 'model/m/1/large.bin': '' });
    truncateSync(join(cwd, 'model/m/1/large.bin'), 120 * 2 ** 20);
    const [first, second] = [await wheel.synth(cwd), await wheel.synth(cwd)];
    expect([first.code, second.code], first.stderr).toEqual([0, 0]);
    expect(first.stderr).toContain('would use only the CPUs of ml.inf2.xlarge');
    expect(first.stderr).toMatch(/Reading .*model: 100%/);
    expect(second.stderr).not.toContain('Reading');
  });
});

test('with the newest CDK, the endpoint and the asset hashes are those of the same app in JavaScript', async () => {
  // PyPI may be a few releases behind npm.
  expect(await wheel.pipInstall('--upgrade', `aws-cdk-lib<=${NEWEST_CDK}`)).toContain(
    `Uninstalling aws-cdk-lib-${OLDEST_CDK}`,
  );
  const project = write(projectWithModel(), { 'app.js': SAME_APP_IN_JAVASCRIPT });
  const templates = [];
  for (const app of ['python app.py', 'node app.js']) {
    const assembly = folder();
    const flags = ['--app', app, '--output', assembly, '--no-version-reporting'];
    expect(await wheel.synth(project, ...flags)).toMatchObject({ code: 0 });
    const { Resources } = JSON.parse(readFileSync(join(assembly, 'Shop.template.json'), 'utf8'));
    const ours = Object.entries<{ Type: string }>(Resources).filter(([, { Type }]) =>
      Type.startsWith('AWS::SageMaker'),
    );
    templates.push({ ours, hashes: JSON.stringify(Resources).match(/[0-9a-f]{64}/g) });
  }
  // They are those of the model, the image and the deploy function.
  expect(new Set(templates[0].hashes).size).toBe(3);
  expect(templates[0]).toEqual(templates[1]);
}, 600_000);
