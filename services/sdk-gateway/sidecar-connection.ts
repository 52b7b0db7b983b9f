import { on } from "node:events";
import type { WebSocket } from "ws";
import type { GameServer } from "../../shared/domain/entities.ts";
import { isLive } from "../../shared/domain/game-server.ts";
import { probeOf } from "../../shared/domain/probe.ts";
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
import { ClaimTimer } from "./claim-timer.ts";
import { applyCall } from "./rules/apply-call.ts";
import { expireClaim, openClaim } from "./rules/claim.ts";
import { SendBuffer } from "./send-buffer.ts";

/** This is well within the time after which a sidecar gives up on a silent gateway. */
const WAITING_NOTICE_INTERVAL_MS = 1_000;
const CLOSE_POLICY_VIOLATION = 1008;

/** The connection to one sidecar. It commits the sidecar's calls, one at a time, and pushes changes of its server. */
export class SidecarConnection {
  /** All the connections of one server share this. */
  readonly #budget: Budget;
  readonly #sendBuffer: SendBuffer;
  readonly #claimTimer: ClaimTimer;
  readonly #socket: WebSocket;
  readonly #server: ServerIdentity;
  readonly #context: ServiceContext;
  readonly #closed = new AbortController();
  #lastPushed: Omit<CachedServer, "log" | "position"> | "gone" | undefined;
  #hasCallInProgress = false;
  #callsReceived = 0;
  #pingsSent = 0;

  constructor(socket: WebSocket, server: ServerIdentity, budget: Budget, context: ServiceContext) {
    this.#budget = budget;
    this.#sendBuffer = new SendBuffer(socket);
    this.#claimTimer = new ClaimTimer({
      clock: context.clock,
      isIdle: (signal) => this.#isIdle(signal).catch(() => false),
      expire: (allocations, watchedMs, signal) => this.#expireClaim(allocations, watchedMs, signal),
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
      this.#claimTimer.track(undefined);
    });
  }

  /** Pushes the server, unless the sidecar would see no difference. */
  push(server: GameServer | undefined): void {
    // A server with another UID has only the same name.
    if (server?.uid !== this.#server.uid) {
      this.#claimTimer.track(undefined);
      if (this.#lastPushed !== "gone") this.#sendBuffer.send({ type: "gone" });
      this.#lastPushed = "gone";
      return;
    }
    this.#claimTimer.track(openClaim(server));
    const { allocations, position, pod, lastCall } = server;
    const visible = {
      gameServer: viewOf(server),
      allocations,
      live: isLive(server),
      startedMs: pod?.startedMs,
      probe: probeOf(server),
    };
    if (sameValue(visible, this.#lastPushed)) return;
    this.#lastPushed = visible;
    const log = this.#context.reader.state.logId;
    this.#sendBuffer.send({ type: "copy", copy: { log, position, lastCall, ...visible } });
  }

  disconnect(): void {
    this.#socket.terminate();
  }

  async #receive(text: string): Promise<void> {
    if (this.#socket.readyState !== this.#socket.OPEN) return;
    const isOutOfTurn = this.#hasCallInProgress || this.#sendBuffer.isHoldingAnswer;
    const call = isOutOfTurn ? undefined : parseCall(text);
    if (!call) {
      const fault = isOutOfTurn ? "send one call at a time" : "the message is not a valid call";
      this.#warn("a sidecar broke the protocol", fault);
      return this.#socket.close(CLOSE_POLICY_VIOLATION, fault);
    }
    this.#hasCallInProgress = true;
    this.#callsReceived += 1;
    try {
      const slowed = await this.#waitForBudget(call);
      // The writer returns after the reader has announced the record, so the push goes out before the answer.
      const answer = await this.#commit(call);
      this.#hasCallInProgress = false;
      this.#sendBuffer.send({ type: "answer", number: call.number, answer, ...(slowed && { slowed }) });
    } catch (error) {
      // Whether or not the call was logged, the sidecar will send it again, perhaps to a healthier gateway.
      if (!this.#closed.signal.aborted) this.#warn("a call could not be committed", error);
      this.disconnect();
    }
  }

  /** Resolves with whether the call had to wait. */
  async #waitForBudget(call: SdkCall): Promise<boolean> {
    const { signal } = this.#closed;
    let slowed = await this.#budget.calls.acquire(signal);
    while (!signal.aborted) {
      const waitMs = this.#budget.waitMs(() => this.#expectedBytes(call));
      if (waitMs === 0) break;
      slowed = true;
      if (waitMs >= WAITING_NOTICE_INTERVAL_MS) this.#sendBuffer.send({ type: "waiting" });
      await sleep(this.#context.clock, Math.min(Math.ceil(waitMs), WAITING_NOTICE_INTERVAL_MS), signal);
    }
    return slowed;
  }

  /** Estimates what the call would add to the log. That is 0 if it would be refused, or would change nothing. */
  #expectedBytes(call: SdkCall): number {
    const { reader, clock } = this.#context;
    const input = { server: this.#server, call };
    const { events } = dryRun(reader.state, applyCall, input, clock.now());
    return events.length === 0 ? 0 : bytesInLog({ input, events });
  }

  async #commit(call: SdkCall): Promise<SdkCallResult> {
    const { signal } = this.#closed;
    try {
      const { result } = await this.#context.writer.commit(applyCall, { server: this.#server, call }, { signal });
      return result;
    } catch (error) {
      // Sending it again would not help, and would block the calls behind it.
      if (error instanceof CommitTooLargeError) return { refusal: error.message };
      throw error;
    }
  }

  /** Pings the sidecar. Frames keep their order, so any call that was waiting there arrives before the pong. */
  async #isIdle(signal: AbortSignal): Promise<boolean> {
    if (this.#hasCallInProgress || this.#sendBuffer.isHoldingMessages) return false;
    const callsBefore = this.#callsReceived;
    this.#pingsSent += 1;
    const pingId = String(this.#pingsSent);
    const pongs = on(this.#socket, "pong", { signal });
    this.#socket.ping(pingId);
    for await (const [echo] of pongs) {
      if (String(echo) === pingId) break;
    }
    return this.#callsReceived === callsBefore;
  }

  async #expireClaim(allocations: number, watchedMs: number, signal: AbortSignal): Promise<void> {
    try {
      await this.#context.writer.commit(expireClaim, { server: this.#server, allocations, watchedMs }, { signal });
    } catch (error) {
      if (!signal.aborted) this.#warn("an unclaimed server could not be shut down", error);
    }
  }

  #dropIfFlooded(): void {
    if (this.#socket.readyState !== this.#socket.OPEN || !this.#sendBuffer.isFlooded) return;
    this.#warn("a sidecar broke the protocol", "it pings, and does not read");
    this.disconnect();
  }

  #warn(text: string, cause: unknown): void {
    this.#context.logger.warn({ server: this.#server.key, cause: messageOf(cause) }, text);
  }
}
