import { on } from "node:events";
import type { WebSocket } from "ws";
import type { GameServer } from "../../shared/domain/entities.ts";
import { isLive } from "../../shared/domain/game-server.ts";
import type { Answer, Call, ServerIdentity } from "../../shared/domain/sdk-call.ts";
import { CommitTooLargeError } from "../../shared/log/errors.ts";
import { keepAlive } from "../../shared/sdk/heartbeat.ts";
import type { Copy, GatewayMessage } from "../../shared/sdk/protocol.ts";
import { viewOf } from "../../shared/sdk/view.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { messageOf } from "../../shared/support/errors.ts";
import type { Pacer } from "../../shared/support/pacer.ts";
import { sameValue } from "../../shared/support/records.ts";
import { parseCall } from "./call-schema.ts";
import { ClaimWatch } from "./claim-watch.ts";
import { applyCall } from "./rules/apply-call.ts";
import { expireClaim, openClaim } from "./rules/claim.ts";

/** A sidecar that falls this far behind is cut off. It gets the newest copy when it returns. */
export const MAX_UNSENT_BYTES = 8 * 1024 * 1024;
const POLICY_VIOLATION = 1008;

/** One connected sidecar. */
export class Peer {
  /** Shared by the connections of one server. */
  readonly pacer: Pacer;
  readonly #claims: ClaimWatch;
  readonly #socket: WebSocket;
  readonly #server: ServerIdentity;
  readonly #context: ServiceContext;
  readonly #closed = new AbortController();
  #shown: Omit<Copy, "log" | "position"> | "gone" | undefined;
  #busy = false;
  #callsHeard = 0;
  #probes = 0;

  constructor(socket: WebSocket, server: ServerIdentity, pacer: Pacer, context: ServiceContext) {
    this.pacer = pacer;
    this.#claims = new ClaimWatch({
      clock: context.clock,
      isIdle: (signal) => this.#isIdle(signal).catch(() => false),
      expire: (allocations, watchedMs, signal) => this.#expire(allocations, watchedMs, signal),
    });
    this.#socket = socket;
    this.#server = server;
    this.#context = context;
    keepAlive(socket);
    socket.on("message", (data) => this.#receive(String(data)));
    // Pongs pile up like anything else.
    socket.on("ping", () => this.#dropIfSlow());
    socket.on("error", (error) => this.#warn("a sidecar's connection failed", error));
    socket.once("close", () => {
      this.#closed.abort();
      this.#claims.follow(undefined);
    });
  }

  /** Pushes the server, unless the sidecar would see no difference. */
  show(server: GameServer | undefined): void {
    this.#claims.follow(server?.uid === this.#server.uid ? openClaim(server) : undefined);
    if (server?.uid !== this.#server.uid) {
      if (this.#shown !== "gone") this.#send({ type: "gone" });
      this.#shown = "gone";
      return;
    }
    const { allocations, position, pod, lastCall } = server;
    const shown = { gameServer: viewOf(server), allocations, live: isLive(server), startedMs: pod?.startedMs };
    if (sameValue(shown, this.#shown)) return;
    this.#shown = shown;
    this.#send({ type: "copy", copy: { log: this.#context.reader.state.logId, position, lastCall, ...shown } });
  }

  disconnect(): void {
    this.#socket.terminate();
  }

  async #receive(text: string): Promise<void> {
    if (this.#socket.readyState !== this.#socket.OPEN) return;
    const call = this.#busy ? undefined : parseCall(text);
    if (!call) {
      const fault = this.#busy ? "send one call at a time" : "the message is not a valid call";
      this.#warn("a sidecar broke the protocol", fault);
      return this.#socket.close(POLICY_VIOLATION, fault);
    }
    this.#busy = true;
    this.#callsHeard += 1;
    try {
      const slowed = await this.pacer.turn(this.#closed.signal);
      // The writer answers after the reader has announced the record, so the push is already on its way.
      const answer = await this.#commit(call);
      this.#busy = false;
      this.#send({ type: "answer", number: call.number, answer, ...(slowed && { slowed }) });
    } catch (error) {
      // Whether or not it landed, the sidecar will send it again, perhaps to a gateway that is better off.
      if (!this.#closed.signal.aborted) this.#warn("a call could not be committed", error);
      this.disconnect();
    }
  }

  async #commit(call: Call): Promise<Answer> {
    const { signal } = this.#closed;
    try {
      return (await this.#context.writer.commit(applyCall, { server: this.#server, call }, { signal })).result;
    } catch (error) {
      // Sending it again would not help, and would block the calls behind it.
      if (error instanceof CommitTooLargeError) return { refusal: error.message };
      throw error;
    }
  }

  /** Frames keep their order, so a call that was waiting in the sidecar arrives before the pong. */
  async #isIdle(signal: AbortSignal): Promise<boolean> {
    if (this.#busy) return false;
    const [heard, probe] = [this.#callsHeard, String(++this.#probes)];
    const pongs = on(this.#socket, "pong", { signal });
    this.#socket.ping(probe);
    for await (const [echo] of pongs) if (String(echo) === probe) break;
    return this.#callsHeard === heard;
  }

  async #expire(allocations: number, watchedMs: number, signal: AbortSignal): Promise<void> {
    try {
      await this.#context.writer.commit(expireClaim, { server: this.#server, allocations, watchedMs }, { signal });
    } catch (error) {
      if (!signal.aborted) this.#warn("an unclaimed server could not be shut down", error);
    }
  }

  #send(message: GatewayMessage): void {
    this.#dropIfSlow();
    if (this.#socket.readyState === this.#socket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  #dropIfSlow(): void {
    if (this.#socket.readyState !== this.#socket.OPEN || this.#socket.bufferedAmount <= MAX_UNSENT_BYTES) return;
    this.#warn("a sidecar is too slow", `more than ${MAX_UNSENT_BYTES} bytes are unsent`);
    this.disconnect();
  }

  #warn(text: string, cause: unknown): void {
    this.#context.logger.warn({ server: this.#server.key, cause: messageOf(cause) }, text);
  }
}
