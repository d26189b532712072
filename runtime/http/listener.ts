import type { ServerResponse } from 'node:http';
import { type AddressInfo, Server } from 'node:net';
import type { FastifyInstance } from 'fastify';
import { ServingError, systemCode } from '../../core/errors';

/** An app's listening socket, which can close without cutting an answer short. */
export class Listener {
  private openResponses = 0;
  private onAllAnswered?: () => void;

  constructor(private readonly app: FastifyInstance) {
    const onClose = () => --this.openResponses === 0 && this.onAllAnswered?.();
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
        ? new ServingError(
            'SETTING_INVALID',
            `port ${port} is in use; stop what holds it, or choose another with --port`,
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
      if (this.openResponses === 0) resolve();
    });
    server.closeAllConnections();
    await this.app.close();
  }
}
