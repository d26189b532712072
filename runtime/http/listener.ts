import type { ServerResponse } from 'node:http';
import { type AddressInfo, Server, type Socket } from 'node:net';
import type { FastifyInstance } from 'fastify';
import { ServingError, systemCode } from '../../core/errors';
import { withCause } from '../base/errors';
import { BodyPool } from './body-pool';
import { DirectConnection, type DirectServices } from './direct-connection';

const CHECK_TIMES_EVERY_MS = 10_000;

/** An app's listening socket, which can close without cutting an answer short. */
export class Listener {
  private openResponses = 0;
  private readonly direct = new Set<DirectConnection>();
  private onAllAnswered?: () => void;

  constructor(
    private readonly app: FastifyInstance,
    /** With these, plain invocations are answered without the app. */
    services?: DirectServices,
  ) {
    if (services) this.takeConnectionsFirst(services);
    const onClose = () => {
      this.openResponses--;
      this.noteAnswer();
    };
    app.server.prependListener('request', (_request, response: ServerResponse) => {
      this.openResponses++;
      // While closing, a busy connection must not keep the server open with request after request.
      if (this.onAllAnswered) response.shouldKeepAlive = false;
      response.on('close', onClose);
    });
  }

  /** Returns the port, which the system chooses when given 0. */
  async open(host: string, port: number): Promise<number> {
    await this.app.listen({ host, port }).catch((error: unknown) => {
      throw systemCode(error) === 'EADDRINUSE'
        ? withCause(
            new ServingError(
              'SETTING_INVALID',
              `port ${port} is in use; stop what holds it, or choose another with --port`,
            ),
            error,
          )
        : ServingError.from(error, 'SETTING_INVALID').within(`cannot listen on ${host}:${port}`);
    });
    return (this.app.server.address() as AddressInfo).port;
  }

  async close(): Promise<void> {
    const { server } = this.app;
    // The HTTP server's own close() drops a connection whose answer is written but not yet sent.
    if (server.listening) Server.prototype.close.call(server);
    await new Promise<void>((resolve) => {
      this.onAllAnswered = resolve;
      for (const connection of this.direct) connection.close();
      this.noteAnswer();
    });
    server.closeAllConnections();
    await this.app.close();
  }

  private noteAnswer(): void {
    if (this.openResponses === 0 && this.direct.size === 0) this.onAllAnswered?.();
  }

  private takeConnectionsFirst(services: DirectServices): void {
    const { server } = this.app;
    const pool = new BodyPool();
    const nodeListeners = server.listeners('connection');
    server.removeAllListeners('connection').on('connection', (socket: Socket) => {
      const connection = new DirectConnection(socket, services, pool, (unread) => {
        this.direct.delete(connection);
        if (!unread) return this.noteAnswer();
        for (const listener of nodeListeners) listener.call(server, socket);
        socket.emit('data', unread);
      });
      this.direct.add(connection);
    });
    setInterval(() => {
      for (const connection of this.direct) connection.checkTime(performance.now(), server);
    }, CHECK_TIMES_EVERY_MS).unref();
  }
}
