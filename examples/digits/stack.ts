import { resolve } from 'node:path';
import { Stack, type StackProps } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import {
  EnsembleEndpoint,
  InstanceType,
  ModelSource,
  MultiModelEndpoint,
  type SampleRequest,
  SingleModelEndpoint,
} from '../../lib';

/** This file runs from dist/, and the models stay where they are. */
export const EXAMPLE_DIRECTORY = resolve(__dirname, '../../../examples/digits');

/** A picture of a seven, and the answer that it must get. */
export const SEVEN: SampleRequest = {
  file: resolve(EXAMPLE_DIRECTORY, 'samples/7.png'),
  expectedAnswer: JSON.stringify({ outputs: [{ name: 'digit', data: [7] }] }),
};

/** One endpoint of each kind, all reading handwritten digits. */
export class DigitsStack extends Stack {
  constructor(scope: Construct, id: string, props?: StackProps) {
    super(scope, id, props);
    const instanceType = InstanceType.of('ml.g5.xlarge');
    const pipeline = ModelSource.fromAsset(resolve(EXAMPLE_DIRECTORY, 'models/pipeline'));
    const neural = ModelSource.fromAsset(resolve(EXAMPLE_DIRECTORY, 'models/pipeline/classifier'));
    const linear = ModelSource.fromAsset(resolve(EXAMPLE_DIRECTORY, 'models/linear'));

    // An image file in, a digit out: an image step, an ONNX model and a step in TypeScript.
    new EnsembleEndpoint(this, 'Digits', { model: pipeline, instanceType, smokeTest: { samples: [SEVEN] } });

    // The ONNX model alone: pixels in, probabilities out.
    new SingleModelEndpoint(this, 'Classifier', { model: neural, instanceType });

    // Two classifiers on one instance, each loaded when it is first called.
    new MultiModelEndpoint(this, 'Rivals', {
      models: { 'neural.tar.gz': neural, 'linear.tar.gz': linear },
      instanceType,
    });
  }
}
