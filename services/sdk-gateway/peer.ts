import { on } from "node:events";
import type { WebSocket } from "ws";
import type { GameServer } from "../../shared/domain/entities.ts";
import { isLive } from "../../shared/domain/game-server.ts";
import { dryRun } from "../../shared/domain/rule.ts";
import type { SdkCall, SdkCallResult, ServerIdentity } from "../../shared/domain/sdk-call.ts";
import { CommitTooLargeError } from "../../shared/log/errors.ts";
import { keepAlive } from "../../shared/sdk/heartbeat.ts";
import type { CachedServer } from "../../shared/sdk/protocol.ts";
import { viewOf } from "../../shared/sdk/view.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { sleep } from "../../shared/support/clock.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { sameValue } from "../../shared/support/records.ts";
import { type Budget, bytesInLog } from "./budgets.ts";
import { parseCall } from "./call-schema.ts";
import { ClaimWatch } from "./claim-watch.ts";
import { Outlet } from "./outlet.ts";
import { applyCall } from "./rules/apply-call.ts";
import { expireClaim, openClaim } from "./rules/claim.ts";

/** Well within the time after which a sidecar takes a gateway for silent. */
const WAITING_NOTICE_MS = 1_000;
const POLICY_VIOLATION = 1008;

/** One connected sidecar. */
export class Peer {
  /** Shared by the connections of one server. */
  readonly #budget: Budget;
  readonly #outlet: Outlet;
  readonly #claims: ClaimWatch;
  readonly #socket: WebSocket;
  readonly #server: ServerIdentity;
  readonly #context: ServiceContext;
  readonly #closed = new AbortController();
  #shown: Omit<CachedServer, "log" | "position"> | "gone" | undefined;
  #busy = false;
  #callsHeard = 0;
  #probes = 0;

  constructor(socket: WebSocket, server: ServerIdentity, budget: Budget, context: ServiceContext) {
    this.#budget = budget;
    this.#outlet = new Outlet(socket);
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
    socket.on("ping", () => this.#dropIfFlooded());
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
      if (this.#shown !== "gone") this.#outlet.send({ type: "gone" });
      this.#shown = "gone";
      return;
    }
    const { allocations, position, pod, lastCall } = server;
    const shown = { gameServer: viewOf(server), allocations, live: isLive(server), startedMs: pod?.startedMs };
    if (sameValue(shown, this.#shown)) return;
    this.#shown = shown;
    this.#outlet.send({ type: "copy", copy: { log: this.#context.reader.state.logId, position, lastCall, ...shown } });
  }

  disconnect(): void {
    this.#socket.terminate();
  }

  async #receive(text: string): Promise<void> {
    if (this.#socket.readyState !== this.#socket.OPEN) return;
    const isEarly = this.#busy || this.#outlet.holdsAnswer;
    const call = isEarly ? undefined : parseCall(text);
    if (!call) {
      const fault = isEarly ? "send one call at a time" : "the message is not a valid call";
      this.#warn("a sidecar broke the protocol", fault);
      return this.#socket.close(POLICY_VIOLATION, fault);
    }
    this.#busy = true;
    this.#callsHeard += 1;
    try {
      const slowed = await this.#turn(call);
      // The writer answers after the reader has announced the record, so the push is already on its way.
      const answer = await this.#commit(call);
      this.#busy = false;
      this.#outlet.send({ type: "answer", number: call.number, answer, ...(slowed && { slowed }) });
    } catch (error) {
      // Whether or not it landed, the sidecar will send it again, perhaps to a gateway that is better off.
      if (!this.#closed.signal.aborted) this.#warn("a call could not be committed", error);
      this.disconnect();
    }
  }

  /** Resolves with whether the call had to wait. */
  async #turn(call: SdkCall): Promise<boolean> {
    const { signal } = this.#closed;
    let slowed = await this.#budget.calls.turn(signal);
    while (!signal.aborted) {
      const waitMs = this.#budget.waitMs(() => this.#expectedBytes(call));
      if (waitMs === 0) break;
      slowed = true;
      if (waitMs >= WAITING_NOTICE_MS) this.#outlet.send({ type: "waiting" });
      await sleep(this.#context.clock, Math.min(Math.ceil(waitMs), WAITING_NOTICE_MS), signal);
    }
    return slowed;
  }

  /** 0 for a call that would be refused, or change nothing. */
  #expectedBytes(call: SdkCall): number {
    const { reader, clock } = this.#context;
    const input = { server: this.#server, call };
    const { events } = dryRun(reader.state, applyCall, input, clock.now());
    return events.length === 0 ? 0 : bytesInLog({ input, events });
  }

  async #commit(call: SdkCall): Promise<SdkCallResult> {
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
    if (this.#busy || this.#outlet.isHolding) return false;
    const heard = this.#callsHeard;
    const probe = String(++this.#probes);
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

  #dropIfFlooded(): void {
    if (this.#socket.readyState !== this.#socket.OPEN || !this.#outlet.isFlooded) return;
    this.#warn("a sidecar broke the protocol", "it pings, and does not read");
    this.disconnect();
  }

  #warn(text: string, cause: unknown): void {
    this.#context.logger.warn({ server: this.#server.key, cause: messageOf(cause) }, text);
  }
}
