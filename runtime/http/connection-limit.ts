import type { Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { maxConnections } from '../base/descriptors';
import { countChildren } from '../base/spawn';

/** Finding the idlest connections means looking at all of them, so this share is closed at a time. */
const CLOSED_AT_ONCE = 1 / 8;

interface Activity {
  /** The time since which the connection has been waiting for its client, or undefined while the server is at work. */
  readonly idleSince: number | undefined;
}

class NodeActivity implements Activity {
  response?: ServerResponse;
  private activeAt = performance.now();
  private bytesRead = 0;

  constructor(private readonly socket: Socket) {}

  get idleSince(): number | undefined {
    if (this.response?.req.complete) return undefined;
    // Node's parser reads the socket without events, so only the count shows that a body is still arriving.
    if (this.response && this.socket.bytesRead > this.bytesRead) this.note(this.response);
    return this.activeAt;
  }

  /** Records activity, with the response that is now open, if any. */
  note(response?: ServerResponse): void {
    this.response = response;
    this.activeAt = performance.now();
    this.bytesRead = this.socket.bytesRead;
  }
}

/** Closes the connections that have been idle longest when there are too many, so that a new one is always accepted. */
export class ConnectionLimit {
  private readonly connections = new Map<Socket, Activity>();

  constructor(server: Server) {
    server.prependListener('request', ({ socket }, response) => {
      const activity = this.connections.get(socket);
      if (!(activity instanceof NodeActivity)) return;
      activity.note(response);
      response.on('close', () => {
        if (activity.response === response) activity.note();
      });
    });
  }

  add(socket: Socket, activity: Activity): void {
    this.enforce();
    this.connections.set(socket, activity);
    socket.once('close', () => this.connections.delete(socket));
  }

  /** Call this now and then too, since connections that were busy when they exceeded the limit become idle. */
  enforce(): void {
    const limit = maxConnections(countChildren());
    if (this.connections.size >= limit) this.closeIdlest(limit);
  }

  /** Notes that Node's server reads the connection from now on. */
  handOver(socket: Socket): void {
    if (this.connections.has(socket)) this.connections.set(socket, new NodeActivity(socket));
  }

  private closeIdlest(limit: number): void {
    const idle = [...this.connections]
      .flatMap(([socket, { idleSince }]) => (idleSince === undefined ? [] : { socket, idleSince }))
      .sort((a, b) => a.idleSince - b.idleSince);
    // The newest are spared, because when most connections are busy, those are the ones whose request is on its way.
    const count = Math.min(
      this.connections.size - Math.floor(limit * (1 - CLOSED_AT_ONCE)),
      idle.length - Math.floor(limit / 4),
    );
    for (const { socket } of idle.slice(0, Math.max(count, 0))) {
      this.connections.delete(socket);
      socket.destroy();
    }
  }
}
