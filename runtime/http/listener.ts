import { type AddressInfo, Server } from 'node:net';
import type { FastifyInstance } from 'fastify';
import { ServingError, systemCode } from '../../core/base/errors';
import { CAN_SHARE_PORT, openAcceptors, reservePort } from './acceptors';
import { Connections } from './connections';
import type { DirectServices } from './direct-connection';

/** An app's listening socket, which can shut down without cutting any response short. */
export class Listener {
  readonly connections: Connections;
  private acceptors: Server[] = [];

  constructor(
    private readonly app: FastifyInstance,
    private readonly services?: DirectServices,
  ) {
    this.connections = new Connections(app.server, services);
    // Only an unread connection can go to another process. `http.createServer` does not pass this option on.
    if (services) Object.assign(app.server, { pauseOnConnect: true });
  }

  /** Starts listening and returns the port, which the system chooses when given 0. */
  async open(host: string, port: number): Promise<number> {
    await this.listen(host, port).catch((error: unknown) => {
      throw systemCode(error) === 'EADDRINUSE'
        ? new ServingError(
            'SETTING_INVALID',
            `port ${port} is in use; stop what holds it, or choose another with --port`,
            { cause: error },
          )
        : ServingError.from(error, 'SETTING_INVALID').within(`cannot listen on ${host}:${port}`);
    });
    return (this.app.server.address() as AddressInfo).port;
  }

  /** `elsewhere` finishes the connections that other processes serve, whose requests may still need the app. */
  async close(elsewhere?: () => Promise<void>): Promise<void> {
    const { server } = this.app;
    // This is net.Server's close(), because http.Server's drops connections whose response is not yet flushed.
    for (const each of [server, ...this.acceptors]) if (each.listening) Server.prototype.close.call(each);
    await Promise.all([this.connections.drain(), elsewhere?.()]);
    server.closeAllConnections();
    await this.app.close();
  }

  private async listen(host: string, port: number): Promise<void> {
    const { app } = this;
    const shared = this.services && CAN_SHARE_PORT ? await reservePort(host, port) : undefined;
    await app.listen(shared ?? { host, port });
    // A failure to accept one connection, as for lack of descriptors, is no reason to end the server.
    app.server.on('error', () => {});
    if (shared) this.acceptors = await openAcceptors(app.server, shared);
  }
}
