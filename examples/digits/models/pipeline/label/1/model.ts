import { defineStep, tensor } from 'cdk-sagemaker-serving/step';

/** Picks the likeliest class of each row. */
export default defineStep({
  run({ inputs }) {
    const { data, shape } = inputs.get('probabilities', 'FP32');
    const [rowCount = 0, classes = 0] = shape;
    const rows = Array.from({ length: rowCount }, (_, row) => data.subarray(row * classes, (row + 1) * classes));
    const confidences = rows.map((row) => Math.max(...row));
    const digits = rows.map((row) => row.indexOf(Math.max(...row)));
    return { digit: tensor('INT32', [rowCount, 1], digits), confidence: tensor('FP32', [rowCount, 1], confidences) };
  },
});
