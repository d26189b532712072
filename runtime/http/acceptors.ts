// Node accepts one connection for each listening socket in a turn of its event loop. When turns are long, connections can
// arrive faster than that, and a health check then waits in an ever longer line. So several sockets share the port.
import { once } from 'node:events';
import { type AddressInfo, createServer, type ListenOptions, type Server } from 'node:net';
import { DESCRIPTOR_LIMIT } from '../base/descriptors';

const MAX_EXTRA_SOCKETS = 31;

/** Only Linux spreads connections over the sockets that share a port, and Node offers that from version 23. */
export const CAN_SHARE_PORT = process.platform === 'linux' && Number.parseInt(process.versions.node, 10) >= 23;

/** Returns the options for sharing a port. It is first bound alone, which fails if another server has it or shares it. */
export async function reservePort(host: string, port: number): Promise<ListenOptions> {
  const probe = createServer((socket) => socket.destroy()).listen({ host, port });
  await once(probe, 'listening');
  const options = { host, port: (probe.address() as AddressInfo).port, reusePort: true };
  await once(probe.close(), 'close');
  return options;
}

/** Opens more sockets on the port of `server`, which gets their connections. */
export function openAcceptors(server: Server, options: ListenOptions): Promise<Server[]> {
  const length = Math.min(MAX_EXTRA_SOCKETS, Math.floor(DESCRIPTOR_LIMIT / 32));
  return Promise.all(
    Array.from({ length }, async () => {
      // These are the options of the HTTP server's own socket.
      const acceptor = createServer({ allowHalfOpen: true, noDelay: true, pauseOnConnect: true }, (socket) =>
        server.emit('connection', socket),
      );
      await once(acceptor.listen(options), 'listening');
      return acceptor.on('error', (error) => server.emit('error', error));
    }),
  );
}
