// The endpoint provides these packages to a step, so an app that has not installed them must still type-check. Unlike
// an exact name, a pattern gives way to the package's own types where it is installed.
declare module 'onnxruntime-node*';
declare module 'sharp*';
declare module 'tokenizers*';
