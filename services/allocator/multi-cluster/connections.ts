// Connections to other allocators. A fault here comes before anything is sent, so it took no server.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { type ClientHttp2Session, connect } from "node:http2";
import { type Clock, sleep } from "../../../shared/support/clock.ts";
import type { Credentials } from "./secrets.ts";

/** An idle connection is closed. That also ends one whose credentials were replaced, or whose policy is gone. */
const IDLE_MS = 5 * 60_000;
/** A connection that was silent for longer must answer a ping, or a dead one would leave a call's outcome unknown. */
const PING_AFTER_MS = 1_000;

interface Connection {
  session: ClientHttp2Session;
  /** The check under way that the other end is alive. Callers who come meanwhile share it. */
  check?: Promise<unknown>;
  checkedMs: number;
}

const isClosed = (session: ClientHttp2Session): boolean => session.closed || session.destroyed;

const ping = (session: ClientHttp2Session): Promise<void> =>
  new Promise((resolve, reject) => session.ping((error) => (error ? reject(error) : resolve())));

export class Connections {
  readonly #clock: Clock;
  readonly #timeoutMs: number;
  readonly #byId = new Map<string, Connection>();
  readonly #sessions = new Set<ClientHttp2Session>();
  #isStopped = false;

  constructor(clock: Clock, timeoutMs: number) {
    this.#clock = clock;
    this.#timeoutMs = timeoutMs;
  }

  stop(): void {
    this.#isStopped = true;
    for (const session of this.#sessions) session.destroy();
  }

  /** Resolves once the other end has spoken HTTP/2: under TLS 1.3, only that shows that it accepted our certificate. */
  async open(endpoint: string, credentials: Credentials): Promise<ClientHttp2Session> {
    if (this.#isStopped) throw new Error("the service is stopping");
    const id = createHash("sha256")
      .update(JSON.stringify([endpoint, credentials]))
      .digest("base64");
    let connection = this.#byId.get(id);
    if (!connection || isClosed(connection.session)) {
      connection = this.#connect(id, endpoint, credentials);
    } else if (!connection.check && this.#clock.monotonic() - connection.checkedMs > PING_AFTER_MS) {
      connection.check = this.#awaitSignOfLife(connection.session, ping(connection.session));
    }
    if (connection.check) {
      await connection.check;
      connection.check = undefined;
      connection.checkedMs = this.#clock.monotonic();
    }
    if (isClosed(connection.session)) throw new Error("the connection was closed");
    return connection.session;
  }

  #connect(id: string, endpoint: string, { cert, key, ca }: Credentials): Connection {
    const session = connect(`https://${endpoint}`, {
      cert,
      key,
      ...(ca.length > 0 && { ca, allowPartialTrustChain: true }),
    });
    this.#sessions.add(session);
    // Whoever is using the session hears of its faults through the check or a stream.
    session.on("error", () => {});
    session.setTimeout(IDLE_MS, () => session.close());
    session.once("close", () => {
      this.#sessions.delete(session);
      if (this.#byId.get(id)?.session === session) this.#byId.delete(id);
    });
    const connection = {
      session,
      check: this.#awaitSignOfLife(session, once(session, "remoteSettings")),
      checkedMs: 0,
    };
    this.#byId.set(id, connection);
    return connection;
  }

  /** Rejects if the session closes, or the connect time-out passes, before `sign` resolves. */
  #awaitSignOfLife(session: ClientHttp2Session, sign: Promise<unknown>): Promise<unknown> {
    const done = new AbortController();
    const closed = once(session, "close", { signal: done.signal }).then(() => {
      throw new Error("the connection was closed; is the client certificate trusted there?");
    });
    const timedOut = sleep(this.#clock, this.#timeoutMs, done.signal).then(() => {
      if (done.signal.aborted) return;
      // Calls under way on a connection that is merely slow may still finish.
      if (session.connecting || session.pendingSettingsAck) session.destroy();
      else session.close();
      throw new Error(`no connection within ${this.#timeoutMs} ms`);
    });
    return Promise.race([sign, closed, timedOut]).finally(() => done.abort());
  }
}
