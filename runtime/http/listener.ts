import type { ServerResponse } from 'node:http';
import { type AddressInfo, Server, type Socket } from 'node:net';
import type { FastifyInstance } from 'fastify';
import { ServingError, systemCode } from '../../core/base/errors';
import { giveWayToConnections } from '../base/turns';
import { CAN_SHARE_PORT, openAcceptors, reservePort } from './acceptors';
import { BodyPool } from './body-pool';
import { ConnectionLimit } from './connection-limit';
import { DirectConnection, type DirectServices } from './direct-connection';

const TIMEOUT_CHECK_INTERVAL_MS = 10_000;

/** An app's listening socket, which can shut down without cutting any response short. */
export class Listener {
  private openResponses = 0;
  private readonly direct = new Set<DirectConnection>();
  private acceptors: Server[] = [];
  private onDrained?: () => void;

  constructor(
    private readonly app: FastifyInstance,
    /** If these are given, plain inference requests bypass the app. See `DirectConnection`. */
    private readonly services?: DirectServices,
  ) {
    if (services) this.interceptConnections(services);
    const onClose = () => {
      this.openResponses--;
      this.checkDrained();
    };
    app.server.prependListener('request', ({ socket }, response: ServerResponse) => {
      this.openResponses++;
      // While closing, a busy connection must not keep the server open with request after request.
      if (this.onDrained) response.shouldKeepAlive = false;
      response.on('close', onClose);
      if (!response.socket) closeWith(socket, response);
    });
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

  async close(): Promise<void> {
    const { server } = this.app;
    this.services?.invoker.outboxes.hurry();
    // This is net.Server's close(), because http.Server's drops connections whose response is not yet flushed.
    for (const each of [server, ...this.acceptors]) if (each.listening) Server.prototype.close.call(each);
    await new Promise<void>((resolve) => {
      this.onDrained = resolve;
      for (const connection of this.direct) connection.close();
      this.checkDrained();
    });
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

  private checkDrained(): void {
    if (this.openResponses === 0 && this.direct.size === 0) this.onDrained?.();
  }

  private interceptConnections(services: DirectServices): void {
    const { server } = this.app;
    const [pool, limit] = [new BodyPool(), new ConnectionLimit(server)];
    const nodeListeners = server.listeners('connection');
    server.removeAllListeners('connection').on('connection', (socket: Socket) => {
      giveWayToConnections();
      const connection = new DirectConnection(socket, services, pool, (unread) => {
        this.direct.delete(connection);
        if (!unread) return this.checkDrained();
        limit.handOver(socket);
        for (const listener of nodeListeners) listener.call(server, socket);
        socket.emit('data', unread);
      });
      this.direct.add(connection);
      limit.add(socket, connection);
    });
    setInterval(() => {
      for (const connection of this.direct) connection.checkTimeouts(performance.now(), server);
      limit.enforce();
    }, TIMEOUT_CHECK_INTERVAL_MS).unref();
  }
}

/** Node never closes a pipelined response whose connection is lost before its turn, so what it holds would be kept. */
function closeWith(socket: Socket, response: ServerResponse): void {
  const close = () => response.destroy().emit('close');
  socket.setMaxListeners(0).once('close', close);
  response.once('socket', () => socket.off('close', close));
}
