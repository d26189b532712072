import type { Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { giveWayToConnections } from '../base/turns';
import { BodyPool } from './body-pool';
import { ConnectionLimit } from './connection-limit';
import { DirectConnection, type DirectServices } from './direct-connection';

const TIMEOUT_CHECK_INTERVAL_MS = 10_000;

/** The connections of an HTTP server, which can be ended without cutting any response short. */
export class Connections {
  /** Gets each connection that the server accepts. Replace it to have another process serve them. */
  onAccepted = (socket: Socket): void => this.serve(socket);
  private openResponses = 0;
  private readonly direct = new Set<DirectConnection>();
  private readonly nodeListeners: ReturnType<Server['listeners']>;
  private readonly pool = new BodyPool();
  private readonly limit?: ConnectionLimit;
  /** The connections that have come since `shed` was last called, if it ever was. */
  private kept?: WeakSet<Socket>;
  private onDrained?: () => void;

  constructor(
    private readonly server: Server,
    /** If these are given, plain inference requests bypass Node's server. See `DirectConnection`. */
    private readonly services?: DirectServices,
  ) {
    this.nodeListeners = server.listeners('connection');
    server.removeAllListeners('connection').on('connection', (socket: Socket) => this.onAccepted(socket));
    this.limit = services && new ConnectionLimit(server);
    const onClose = () => {
      this.openResponses--;
      this.checkDrained();
    };
    server.prependListener('request', ({ socket }, response: ServerResponse) => {
      this.openResponses++;
      // While closing, a busy connection must not keep the server open with request after request.
      if (this.onDrained || this.kept?.has(socket) === false) response.shouldKeepAlive = false;
      response.on('close', onClose);
      if (!response.socket) closeWith(socket, response);
    });
    setInterval(() => {
      for (const connection of this.direct) connection.checkTimeouts(performance.now(), server);
      this.limit?.enforce();
    }, TIMEOUT_CHECK_INTERVAL_MS).unref();
  }

  /** Serves a connection of which nothing has been read. */
  serve(socket: Socket): void {
    this.kept?.add(socket);
    if (this.services) this.serveDirectly(socket, this.services);
    else this.handToNode(socket);
    socket.resume();
  }

  /**
   * Has the client of each open connection make a new one. It is told so in its next response, since a connection that is
   * closed unannounced may be just about to carry a request.
   */
  shed(): void {
    this.kept = new WeakSet();
    for (const connection of this.direct) connection.isShed = true;
  }

  /** Resolves once every request has had its response. */
  drain(): Promise<void> {
    this.services?.invoker.outboxes.hurry();
    return new Promise((resolve) => {
      this.onDrained = resolve;
      for (const connection of this.direct) connection.close();
      this.checkDrained();
    });
  }

  private checkDrained(): void {
    if (this.openResponses === 0 && this.direct.size === 0) this.onDrained?.();
  }

  private serveDirectly(socket: Socket, services: DirectServices): void {
    giveWayToConnections();
    const connection = new DirectConnection(socket, services, this.pool, (unread) => {
      this.direct.delete(connection);
      if (!unread) return this.checkDrained();
      this.limit?.handOver(socket);
      this.handToNode(socket);
      socket.emit('data', unread);
    });
    this.direct.add(connection);
    this.limit?.add(socket, connection);
  }

  private handToNode(socket: Socket): void {
    for (const listener of this.nodeListeners) listener.call(this.server, socket);
  }
}

/** Node never closes a pipelined response whose connection is lost before its turn, so what it holds would be kept. */
function closeWith(socket: Socket, response: ServerResponse): void {
  const close = () => response.destroy().emit('close');
  socket.setMaxListeners(0).once('close', close);
  response.once('socket', () => socket.off('close', close));
}
