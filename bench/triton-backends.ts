// Lets the benchmark run against a Triton that was built with only its Python backend.
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { newFolder } from './files';
import { BATCHED, onnxModel } from './models';
import { startTriton } from './servers';

export async function hasOnnxBackend(program: string): Promise<boolean> {
  try {
    await (await startTriton(program, newFolder(onnxModel('tiny', BATCHED)), 'm')).stop();
    return true;
  } catch (error) {
    if (/unable to find backend/.test(String(error))) return false;
    throw error;
  }
}

/** Turns a repository's ONNX models into Python ones that run the same files. Returns whether it had any. */
export function moveOnnxIntoPython(folder: string): boolean {
  const configOf = (name: string) => join(folder, name, 'config.pbtxt');
  const names = readdirSync(folder).filter((name) => readFileSync(configOf(name), 'utf8').includes('"onnxruntime"'));
  for (const name of names) {
    writeFileSync(configOf(name), readFileSync(configOf(name), 'utf8').replace('"onnxruntime"', '"python"'));
    cpSync('bench/onnx_in_python.py', join(folder, name, '1/model.py'));
  }
  return names.length > 0;
}
