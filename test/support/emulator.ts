import {
  InvokeEndpointCommand,
  type InvokeEndpointCommandInput,
  SageMakerRuntimeClient,
} from '@aws-sdk/client-sagemaker-runtime';
import { onCleanup } from './files';
import { Program, type RunOptions, smserve } from './processes';

/** A real `smserve local`, with the real AWS client aimed at it. */
export async function emulate(assembly: string, args: string[] = [], options: RunOptions = {}) {
  const program = new Program(smserve('local', assembly, '--port', '0', ...args), options);
  const [, url] = await program.waitFor(/^Listening on (\S+)/m);
  const client = new SageMakerRuntimeClient({ endpoint: url, maxAttempts: 1 });
  onCleanup(() => client.destroy());

  const send = (EndpointName: string, body: unknown, more: Partial<InvokeEndpointCommandInput> = {}) => {
    const Body = body instanceof Uint8Array ? body : JSON.stringify(body);
    return client.send(new InvokeEndpointCommand({ EndpointName, Body, ContentType: 'application/json', ...more }));
  };
  const outputs = async (...request: Parameters<typeof send>) => {
    const answer = JSON.parse((await send(...request)).Body.transformToString());
    return Object.fromEntries(answer.outputs.map(({ name, data }) => [name, data]));
  };
  return { program, url, client, send, outputs };
}

export type Emulator = Awaited<ReturnType<typeof emulate>>;
