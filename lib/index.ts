export * from './archive-endpoint-props';
export * from './endpoint-base';
export * from './ensemble-endpoint';
export * from './instance-type';
export * from './model-source';
export * from './multi-model-endpoint';
export * from './runtime';
export * from './single-model-endpoint';
