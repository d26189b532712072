/** The runtime's packages that a step may import. The image gets each only if the step's code names it. */
export const IMPORTABLE = ['onnxruntime-node', 'sharp', 'tokenizers'] as const;
