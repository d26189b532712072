import { App, Stack } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { InstanceType, ModelSource } from '../../dist/lib';
import { type Files, folder } from './files';

export const GPU = InstanceType.of('ml.g5.xlarge');
export const CPU = InstanceType.of('ml.c7i.xlarge');

export function newStack(id = 'Test') {
  return new Stack(new App({ outdir: folder() }), id);
}

export function asset(files: Files) {
  return ModelSource.fromAsset(folder(files));
}

export function propertiesOf(stack: Stack, type: string) {
  return Object.values(Template.fromStack(stack).findResources(type))[0].Properties;
}

export function containerOf(stack: Stack) {
  return propertiesOf(stack, 'AWS::SageMaker::Model').PrimaryContainer;
}

export function warningsOf(stack: Stack): string[] {
  return Annotations.fromStack(stack)
    .findWarning('*', Match.anyValue())
    .map(({ entry }) => String(entry.data));
}
