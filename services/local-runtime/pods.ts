import { availableParallelism } from "node:os";
import type { GameServer } from "../../shared/domain/entities.ts";
import { isPlay } from "../../shared/domain/events.ts";
import type { Change } from "../../shared/domain/evolve/evolve.ts";
import { asLogged, withoutOutput } from "../../shared/domain/game-output.ts";
import { isBeforeReady, isLive, needsPod, podMustGo } from "../../shared/domain/game-server.ts";
import { type EntityKey, kindOf } from "../../shared/domain/keys.ts";
import { observePod, observePodRefused, type PodObservation } from "../../shared/domain/observe.ts";
import type { WakeAtMs } from "../../shared/domain/rule.ts";
import { noCommandMessage, omissions } from "../../shared/local/images.ts";
import type { CallOptions } from "../../shared/log/writer.ts";
import { commitIfNeeded } from "../../shared/service/commit-if-needed.ts";
import { type Reconciling, reconcile } from "../../shared/service/reconcile.ts";
import { wallTimeOf } from "../../shared/support/wall-time.ts";
import { commandOf, gameContainerOf } from "./launch.ts";
import type { Pod } from "./pod.ts";
import { PodStore } from "./pod-store.ts";
import { adoptServer } from "./rules/adopt.ts";
import { schedule } from "./rules/scheduler.ts";
import { StartSlots } from "./start-slots.ts";
import { type DueMs, keepSidecarStep, type StepContext, startStep, stopStep } from "./steps.ts";

const PODS_AT_ONCE = 200;
/** For processes that are not this runtime's children. Where there is no /proc, each look costs a run of `ps`. */
const POLL_MS = process.platform === "linux" ? 1_000 : 5_000;
/** A game that is slow to call Ready, or never does, holds up the next one no longer than this. */
const LONGEST_START_MS = 2_000;
const affectedBy = (_state: unknown, { event }: Change): EntityKey[] =>
  kindOf(event.entity) === "gs" && !isPlay(event) ? [event.entity] : [];

function earliest(...times: DueMs[]): DueMs {
  const given = times.filter((time) => time !== undefined);
  return given.length > 0 ? Math.min(...given) : undefined;
}

/** Keeps the processes in step with the log, and the log with the processes. */
export class Pods {
  readonly #context: StepContext;
  readonly #nodeNames: readonly string[];
  readonly #calls: CallOptions;
  readonly #store: PodStore;
  readonly #slots: StartSlots;
  readonly #unschedulable = new Set<EntityKey>();
  #reconciling: Reconciling | undefined;

  constructor(context: StepContext, nodeNames: readonly string[], calls: CallOptions) {
    this.#context = context;
    this.#nodeNames = nodeNames;
    this.#calls = calls;
    const mark = (key: EntityKey) => this.#reconciling?.queue.mark(key);
    this.#store = new PodStore(context, mark);
    this.#slots = new StartSlots(context.settings["local.startsAtOnce"] || availableParallelism(), mark);
  }

  /** Resolves once the log knows of every pod that ended while no runtime was there. */
  async start(): Promise<void> {
    const { reader, logger } = this.#context;
    await Promise.all([...this.#store.keys()].map((key) => this.#adopt(key)));
    await Promise.all([...reader.state.all("gs")].map((server) => this.#check(server)));
    for (const key of this.#store.keys()) {
      for (const { folder } of this.#store.strays(key).filter((pod) => pod.hasProcesses)) {
        logger.warn({ key, folder: folder.path }, "a pod runs that the log does not know; leaving it alone");
      }
    }
    this.#reconciling = reconcile(this.#context, {
      name: "pods",
      concurrency: PODS_AT_ONCE,
      subjects: (state) => [...this.#store.keys(), ...[...state.all("gs")].map(({ key }) => key)],
      affectedBy,
      work: (key) => this.#work(key),
    });
  }

  async stop(): Promise<void> {
    await this.#reconciling?.stop();
    this.#store.release();
  }

  async #adopt(key: EntityKey): Promise<void> {
    const { writer, logger } = this.#context;
    const found = this.#store.strays(key).find((pod) => pod.runs("game") && pod.record.terminatingMs === undefined)
      ?.folder.server;
    if (!found) return;
    const { changes } = await writer.commit(adoptServer, found, this.#calls);
    if (changes.length > 0) logger.warn({ key }, "adopted a running server that the log had lost, as Allocated");
  }

  /** Reports what became of the server's pod, and returns the pod if there is one. */
  async #check(server: GameServer): Promise<Pod | undefined> {
    const logged = server.pod?.gone ? undefined : server.pod;
    const pod = this.#store.of(server) ?? (logged && this.#store.recover(server, logged));
    pod?.inspect(logged?.startedMs);
    if (pod) await this.#report(server, pod.observation);
    else if (logged) await this.#report(server, { uid: logged.uid, gone: true });
    return pod;
  }

  async #work(key: EntityKey): Promise<WakeAtMs> {
    const { reader, clock } = this.#context;
    for (const stray of this.#store.strays(key)) if (!stray.hasProcesses) this.#retire(stray);
    const seen = reader.state.server(key);
    if (seen && needsPod(seen) && !this.#store.of(seen)) await this.#create(seen);
    if (seen) await this.#check(seen);
    // The log may have moved on meanwhile, and effects must follow what it says now.
    const server = reader.state.server(key);
    const pod = server?.pod && this.#store.of(server);
    const dueMs = server && pod ? await this.#advance(server, pod) : undefined;
    const slotEndsAtMs = this.#reviewSlot(key, server, pod);
    const isUnsupervised = (pod && this.#needsPolling(pod)) || this.#store.strays(key).length > 0;
    const nextMs = earliest(dueMs, slotEndsAtMs, isUnsupervised ? clock.monotonic() + POLL_MS : undefined);
    return nextMs === undefined ? undefined : wallTimeOf(clock, nextMs);
  }

  async #create(server: GameServer): Promise<void> {
    const { images, logger, writer } = this.#context;
    const { key, uid } = server;
    const container = gameContainerOf(server);
    if (!commandOf(container, images)) {
      const message = noCommandMessage(container);
      logger.warn({ key, cause: message }, "cannot run the pod");
      await writer.commit(observePodRefused, { server: { key, uid }, message }, this.#calls);
      return;
    }
    const omitted = omissions(server.spec.template, container);
    if (omitted.length > 0) logger.warn({ key, omitted }, "part of the pod is left out");
    this.#schedule(server, this.#store.create(server));
  }

  #schedule({ key, spec }: GameServer, pod: Pod): void {
    const wishes = { scheduling: spec.scheduling, hostPorts: pod.record.hostPorts };
    const scheduled = schedule(wishes, this.#nodeNames, this.#store.tenants());
    if ("nodeName" in scheduled) {
      pod.update(scheduled);
    } else {
      pod.unschedulable = scheduled.unschedulable;
      this.#unschedulable.add(key);
    }
  }

  async #advance(server: GameServer, pod: Pod): Promise<DueMs> {
    const context = this.#context;
    const mustGo = podMustGo(server);
    if (mustGo && server.allocations > 0 && !pod.record.hadMatch) pod.update({ hadMatch: true });
    let dueMs: DueMs;
    if (mustGo) {
      dueMs = stopStep(context, pod, server);
    } else if (pod.hasEnded) {
      pod.signal("game", "SIGKILL");
    } else if (pod.record.startedMs !== undefined) {
      dueMs = await keepSidecarStep(context, pod, server);
    } else if (isLive(server)) {
      if (!pod.record.nodeName) this.#schedule(server, pod);
      if (pod.record.nodeName && this.#slots.take(server.key)) dueMs = await startStep(context, pod, server);
    }
    const isGone = mustGo && dueMs === undefined;
    if (isGone) pod.inspect(server.pod?.startedMs);
    await this.#report(server, { ...pod.observation, ...(isGone && { gone: true }) });
    if (isGone) this.#retire(pod);
    else if (pod.hasEnded) this.#reschedule();
    return dueMs;
  }

  /** Gives up the pod's start slot if it is done with it, or else says when it will be. */
  #reviewSlot(key: EntityKey, server: GameServer | undefined, pod: Pod | undefined): DueMs {
    if (server && pod && isLive(server) && !pod.hasEnded) {
      if (pod.record.startedMs === undefined) return undefined;
      const endsAtMs = (pod.gameStartedMs ?? -Infinity) + LONGEST_START_MS;
      if (this.#slots.holds(key) && isBeforeReady(server) && this.#context.clock.monotonic() < endsAtMs)
        return endsAtMs;
    }
    this.#slots.leave(key);
    return undefined;
  }

  #needsPolling(pod: Pod): boolean {
    const { game, sidecar } = pod.containers;
    if (pod.hasEnded) return pod.runs("game");
    return [game, sidecar].some((container) => container && !container.supervised);
  }

  #retire(pod: Pod): void {
    this.#store.retire(pod);
    this.#reschedule();
  }

  /** Ports may have come free. */
  #reschedule(): void {
    for (const key of this.#unschedulable) this.#reconciling?.queue.mark(key);
    this.#unschedulable.clear();
  }

  async #report({ key, uid }: GameServer, seen: Omit<PodObservation, "version">): Promise<void> {
    const { reader, logger, settings } = this.#context;
    // One runtime reports a pod, one report at a time, so each is simply newer than the last.
    const version = String(BigInt(reader.state.server(key)?.pod?.version ?? 0) + 1n);
    const input = { server: { key, uid }, pod: asLogged({ ...seen, version }, settings["gameservers.logOutput"]) };
    const { changes } = await commitIfNeeded(this.#context, observePod, input, this.#calls);
    for (const { event } of changes) {
      if (event.type === "PodFailed") logger.warn({ key, cause: event.message }, "the pod failed");
      if (event.type === "ContainerExited" && event.exitCode !== 0 && !seen.terminating) {
        logger.warn({ key, exitCode: event.exitCode, cause: withoutOutput(event).message }, "the game crashed");
      }
    }
  }
}
