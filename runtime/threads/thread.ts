// The entry point of a helper thread. It loads no native code, so nothing in it can crash the front process.
import { parentPort } from 'node:worker_threads';
import { ServingError } from '../../core/base/errors';
import { freeNow } from '../base/heap';
import { yieldToMainThread } from '../base/priority';
import { reviveBuffers, type TaskCall, type TaskResult, transferablesOf } from './messages';
import { TASKS, type Tasks } from './tasks';

async function perform({ name, args }: TaskCall): Promise<TaskResult> {
  try {
    return { value: await Reflect.apply(TASKS[name as keyof Tasks], undefined, args) };
  } catch (error) {
    return { error: ServingError.from(error).toData() };
  }
}

yieldToMainThread();
parentPort?.on('message', async (call: TaskCall) => {
  const result = await perform(reviveBuffers(call));
  parentPort?.postMessage(result, transferablesOf(result));
  // A thread makes too little other garbage to trigger collections, so the bodies that it has parsed would pile up.
  for (const buffer of transferablesOf(call)) freeNow(buffer);
});
