import { App } from 'aws-cdk-lib';
import { DigitsStack } from '../examples/digits/stack';

new DigitsStack(new App(), 'DigitsExample');
