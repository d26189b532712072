import { execFileSync } from 'node:child_process';

export default function setup() {
  execFileSync('.cache/python/bin/python', ['test/support/make_onnx_models.py', '.cache/onnx'], { stdio: 'inherit' });
}
