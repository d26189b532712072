import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { App, NestedStack, Stack } from 'aws-cdk-lib';
import { expect, test } from 'vitest';
import {
  InferenceComponentEndpoint,
  ModelCode,
  ModelSource,
  MultiModelEndpoint,
  Runtime,
  ServerlessEndpoint,
  SingleModelEndpoint,
  Step,
} from '../../dist/lib';
import { stableTemplate } from '../../dist/lib/testing';
import { folder, onnx } from '../support/files';
import { onnxModel } from '../support/models';
import { asset, CPU, errorOf, GPU } from '../support/stacks';

const NO_BUNDLING = { 'aws:cdk:bundling-stacks': [] };
const archivesIn = (app: App) => readdirSync(app.synth().directory).filter((name) => name.endsWith('.tar.gz'));

/** Every kind of endpoint. `edition` changes the bytes of each model and script, and nothing else. */
function everyKind(edition: 'double' | 'triple', context = {}, instanceType = CPU) {
  const stack = new Stack(
    new App({
      outdir: folder(),
      context: { 'aws:cdk:enable-path-metadata': true, ...context },
      analyticsReporting: true,
    }),
    'Test',
  );
  const model = asset(onnxModel('m', edition));
  const code = ModelCode.fromAsset(folder({ 'inference.py': `# ${edition}\ndef model_fn(folder): return None\n` }));
  const pipeline = ModelSource.fromPipeline([Step.model(join(folder({ 'm.onnx': onnx(edition) }), 'm.onnx'))]);
  new SingleModelEndpoint(stack, 'Single', { model, instanceType }).addVariant('B', { model: pipeline });
  new MultiModelEndpoint(stack, 'Many', { models: { 'a.tar.gz': model }, instanceType: CPU });
  new ServerlessEndpoint(stack, 'Rare', { model: asset({ 'weights.txt': edition }), code });
  new InferenceComponentEndpoint(stack, 'Pool', { instanceType: GPU }).addComponent('One', { model });
  new SingleModelEndpoint(new NestedStack(stack, 'Nested'), 'Inner', { model, instanceType: CPU });
  return stack;
}

test('a stable template changes with the infrastructure, and not with models, code or packing', () => {
  const [first, unpacked] = [everyKind('double'), everyKind('triple', NO_BUNDLING)];
  const template = stableTemplate(first);
  expect(JSON.stringify(template)).not.toMatch(/[\da-f]{16}/);
  expect(stableTemplate(everyKind('triple'))).toEqual(template);
  expect(stableTemplate(unpacked)).toEqual(template);
  expect(stableTemplate(everyKind('double', NO_BUNDLING, GPU))).not.toEqual(template);
  expect([archivesIn(App.of(first) as App).length, archivesIn(App.of(unpacked) as App).length]).toEqual([3, 0]);
});

test('the digest of a pinned image stays in it', () => {
  const stack = new Stack(new App({ outdir: folder() }), 'Test');
  const image = `123456789012.dkr.ecr.us-east-1.amazonaws.com/mine@sha256:${'ab'.repeat(32)}`;
  new SingleModelEndpoint(stack, 'E', { runtime: Runtime.fromContainer(image), instanceType: CPU });
  expect(JSON.stringify(stableTemplate(stack))).toContain(image);
});

test('only the stacks that are to be bundled are packed, and the others are still checked', () => {
  const appWith = (models: Record<string, ModelSource>) => {
    const app = new App({ outdir: folder(), context: { 'aws:cdk:bundling-stacks': ['A'] } });
    for (const [id, model] of Object.entries(models))
      new SingleModelEndpoint(new Stack(app, id), 'E', { model, instanceType: CPU });
    return app;
  };
  const app = appWith({ A: asset(onnxModel('m', 'double')), B: asset(onnxModel('m', 'triple')) });
  expect(archivesIn(app)).toHaveLength(1);
  const isPublishable = (id: string) =>
    Object.values(require(join(app.outdir, `${id}.assets.json`)).files).every(({ source }) =>
      existsSync(join(app.outdir, source.path)),
    );
  expect([isPublishable('A'), isPublishable('B')]).toEqual([true, false]);
  expect(errorOf(appWith({ B: asset({ 'model.onnx': '' }) }).node.findChild('B') as Stack)).toContain('FILE_EMPTY');
});
