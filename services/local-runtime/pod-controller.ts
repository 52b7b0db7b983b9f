import { availableParallelism } from "node:os";
import type { GameServer } from "../../shared/domain/entities.ts";
import { isGameplayEvent } from "../../shared/domain/events.ts";
import type { Change } from "../../shared/domain/evolve/evolve.ts";
import { podReportToLog, withoutOutput } from "../../shared/domain/game-output.ts";
import { isBeforeReady, isLive, needsPod, podMustGo } from "../../shared/domain/game-server.ts";
import { type EntityKey, kindOf } from "../../shared/domain/keys.ts";
import { observePod, observePodRefused } from "../../shared/domain/observe.ts";
import type { WakeAtMs } from "../../shared/domain/rule.ts";
import type { CallOptions } from "../../shared/log/writer.ts";
import { commitIfNeeded } from "../../shared/service/commits.ts";
import { type RunningReconciler, reconcile } from "../../shared/service/reconcile.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { wallTimeOf } from "../../shared/support/clock.ts";
import { Admissions } from "./admissions.ts";
import { DriverUnavailableError } from "./driver.ts";
import type { Drivers } from "./drivers.ts";
import type { Pod, PodReport } from "./pod.ts";
import { type DueMs, releasePortsStep, restartSidecarStep, startStep, stopStep } from "./pod-steps.ts";
import { PodStore } from "./pod-store.ts";
import { adoptServer } from "./rules/adopt.ts";
import { schedule } from "./rules/scheduler.ts";
import { StartSlots } from "./start-slots.ts";

const PODS_AT_ONCE = 200;
/** A game that is slow to call Ready, or never does, holds up the next one no longer than this. */
const LONGEST_START_MS = 2_000;

function earliest(...times: DueMs[]): DueMs {
  const given = times.filter((time) => time !== undefined);
  return given.length > 0 ? Math.min(...given) : undefined;
}

/** One pod that waits for its engine must not keep the runtime from starting. Reconciling comes back to it. */
function leaveForLater(error: unknown): void {
  if (!(error instanceof DriverUnavailableError)) throw error;
}

function needsPolling({ containers, hasEnded }: Pod): boolean {
  // What is left of an ended game still holds its ports.
  if (hasEnded) return containers.isRunning("game");
  return containers.needsPolling("game") || containers.needsPolling("sidecar");
}

/** Starts and stops pods as the log asks, and reports to the log what becomes of them. */
export class PodController {
  readonly #context: ServiceContext;
  readonly #admissions: Admissions;
  readonly #nodeNames: readonly string[];
  readonly #callOptions: CallOptions;
  readonly #store: PodStore;
  readonly #slots: StartSlots;
  readonly #unschedulable = new Set<EntityKey>();
  #reconciling: RunningReconciler | undefined;

  constructor(context: ServiceContext, drivers: Drivers, nodeNames: readonly string[], callOptions: CallOptions) {
    this.#context = context;
    this.#nodeNames = nodeNames;
    this.#callOptions = callOptions;
    const enqueue = (key: EntityKey) => this.#enqueue(key);
    this.#admissions = new Admissions(drivers, context.settings, enqueue);
    this.#store = new PodStore(context, drivers, enqueue);
    this.#slots = new StartSlots(context.settings["local.startsAtOnce"] || availableParallelism(), enqueue);
  }

  /** Resolves once the log knows of every pod that ended while no runtime was there. */
  async start(): Promise<void> {
    const { reader } = this.#context;
    await this.#store.load();
    await Promise.all([...this.#store.keys()].map((key) => this.#adoptLostServer(key)));
    await Promise.all([...reader.state.all("gs")].map((server) => this.#observe(server).catch(leaveForLater)));
    this.#warnOfOrphans();
    this.#reconciling = reconcile(this.#context, {
      name: "pods",
      concurrency: PODS_AT_ONCE,
      subjects: (state) => [...this.#store.keys(), ...[...state.all("gs")].map(({ key }) => key)],
      affectedBy: (_state, change) => this.#affectedBy(change),
      work: (key) => this.#reconcile(key),
    });
  }

  /** Leaves every pod running. */
  async stop(): Promise<void> {
    await this.#reconciling?.stop();
    this.#store.detach();
  }

  #affectedBy({ event }: Change): EntityKey[] {
    // A node that was uncordoned may take the pods that none would.
    if (event.type === "NodeConditionChanged") return [...this.#unschedulable];
    return kindOf(event.entity) === "gs" && !isGameplayEvent(event) ? [event.entity] : [];
  }

  #enqueue(key: EntityKey): void {
    this.#reconciling?.queue.mark(key);
  }

  /** A recovery can lose a server whose game still runs. This puts the server back in the log. */
  async #adoptLostServer(key: EntityKey): Promise<void> {
    const { writer, logger } = this.#context;
    const mayHostMatch = (pod: Pod) => pod.containers.isRunning("game") && pod.record.terminatingMs === undefined;
    const server = this.#store.orphans(key).find(mayHostMatch)?.folder.readServer();
    if (!server) return;
    const { changes } = await writer.commit(adoptServer, server, this.#callOptions);
    if (changes.length > 0) logger.warn({ key }, "adopted a running server that the log had lost, as Allocated");
  }

  #warnOfOrphans(): void {
    const { logger } = this.#context;
    for (const key of this.#store.keys()) {
      for (const orphan of this.#store.orphans(key)) {
        if (!orphan.hasRunningContainers) continue;
        logger.warn({ key, folder: orphan.folder.path }, "a pod runs that the log does not know; leaving it alone");
      }
    }
  }

  async #reconcile(key: EntityKey): Promise<WakeAtMs> {
    const { reader, clock } = this.#context;
    for (const orphan of this.#store.orphans(key)) {
      if (!orphan.hasRunningContainers) await this.#retire(orphan);
    }
    const before = reader.state.server(key);
    if (before && needsPod(before) && !this.#store.podOf(before)) await this.#create(before);
    else this.#admissions.forget(key);
    if (before) await this.#observe(before);
    // The log may have moved on meanwhile, and effects must follow what it says now.
    const server = reader.state.server(key);
    const pod = server?.pod && this.#store.podOf(server);
    const stepDueMs = server && pod ? await this.#advance(server, pod) : undefined;
    const slotDueMs = this.#releaseSlotIfDone(key, server, pod);
    const dueMs = earliest(stepDueMs, slotDueMs, this.#nextPollMs(key, pod));
    return dueMs === undefined ? undefined : wallTimeOf(clock, dueMs);
  }

  async #create(server: GameServer): Promise<void> {
    const { logger, writer } = this.#context;
    const { key, uid } = server;
    const admission = this.#admissions.verdictOn(server);
    if (!admission) return;
    if ("refusal" in admission) {
      logger.warn({ key, cause: admission.refusal }, "cannot run the pod");
      await writer.commit(observePodRefused, { server: { key, uid }, message: admission.refusal }, this.#callOptions);
      return;
    }
    const { driver, omitted } = admission;
    if (omitted.length > 0) logger.warn({ key, omitted }, "part of the pod is left out");
    this.#schedule(server, await this.#store.create(server, driver));
  }

  /** Nothing is awaited here, so that two pods cannot be given the same port. */
  #schedule({ key, spec }: GameServer, pod: Pod): void {
    const request = { scheduling: spec.scheduling, hostPorts: pod.record.hostPorts };
    const result = schedule(request, this.#nodeNames, this.#store.scheduledPods());
    if ("nodeName" in result) {
      pod.update({ nodeName: result.nodeName });
    } else {
      pod.unschedulable = result.unschedulable;
      this.#unschedulable.add(key);
    }
  }

  /** Reports what has become of the server's pod. */
  async #observe(server: GameServer): Promise<void> {
    const logged = server.pod?.gone ? undefined : server.pod;
    let pod = this.#store.podOf(server);
    if (!pod && logged) pod = await this.#store.recover(server, logged);
    if (pod) {
      await pod.checkGame(logged?.startedMs);
      await this.#report(server, pod.report);
    } else if (logged) {
      await this.#report(server, { uid: logged.uid, gone: true });
    }
  }

  /** Takes the pod's next step, and reports the result. */
  async #advance(server: GameServer, pod: Pod): Promise<DueMs> {
    const mustStop = podMustGo(server);
    if (mustStop && server.allocations > 0 && !pod.record.hadMatch) pod.update({ hadMatch: true });
    const dueMs = mustStop ? await stopStep(this.#context, pod, server) : await this.#runStep(server, pod);
    const isGone = mustStop && dueMs === undefined;
    if (isGone) {
      await pod.checkGame(server.pod?.startedMs);
      await this.#report(server, { ...pod.report, gone: true });
      await this.#retire(pod);
      return undefined;
    }
    await this.#report(server, pod.report);
    if (pod.hasEnded) this.#retryUnschedulable();
    return dueMs;
  }

  /** The next step of a pod that is not being deleted. */
  async #runStep(server: GameServer, pod: Pod): Promise<DueMs> {
    if (pod.hasEnded) return releasePortsStep(this.#context, pod);
    if (pod.record.startedMs !== undefined) return restartSidecarStep(this.#context, pod, server);
    if (!isLive(server)) return undefined;
    if (!pod.record.nodeName) this.#schedule(server, pod);
    if (!pod.record.nodeName || !this.#slots.acquire(server.key)) return undefined;
    return startStep(this.#context, pod, server);
  }

  /** Gives up the pod's start slot if it is done with it, or else says when it will be. */
  #releaseSlotIfDone(key: EntityKey, server: GameServer | undefined, pod: Pod | undefined): DueMs {
    if (server && pod && isLive(server) && !pod.hasEnded) {
      // Until its game has started, a pod keeps its slot or its place in the queue.
      if (pod.record.startedMs === undefined) return undefined;
      const expiresAtMs = (pod.gameStartedMs ?? -Infinity) + LONGEST_START_MS;
      const isLoading = isBeforeReady(server) && this.#context.clock.monotonic() < expiresAtMs;
      if (isLoading && this.#slots.isHeldBy(key)) return expiresAtMs;
    }
    this.#slots.release(key);
    return undefined;
  }

  #nextPollMs(key: EntityKey, pod: Pod | undefined): DueMs {
    const polled = pod && needsPolling(pod) ? pod : this.#store.orphans(key)[0];
    return polled && this.#context.clock.monotonic() + polled.containers.pollIntervalMs;
  }

  async #retire(pod: Pod): Promise<void> {
    await this.#store.retire(pod);
    this.#retryUnschedulable();
  }

  /** Called when ports may have come free. */
  #retryUnschedulable(): void {
    for (const key of this.#unschedulable) this.#enqueue(key);
    this.#unschedulable.clear();
  }

  async #report({ key, uid }: GameServer, report: PodReport): Promise<void> {
    const { reader, logger, settings } = this.#context;
    // One runtime reports a pod, one report at a time, so each is simply newer than the last.
    const version = String(BigInt(reader.state.server(key)?.pod?.version ?? 0) + 1n);
    const input = {
      server: { key, uid },
      pod: podReportToLog({ ...report, version }, settings["gameservers.logOutput"]),
    };
    const { changes } = await commitIfNeeded(this.#context, observePod, input, this.#callOptions);
    for (const { event } of changes) {
      if (event.type === "PodFailed") logger.warn({ key, cause: event.message }, "the pod failed");
      if (event.type === "ContainerExited" && event.exitCode !== 0 && !report.terminating) {
        logger.warn({ key, exitCode: event.exitCode, cause: withoutOutput(event).message }, "the game crashed");
      }
    }
  }
}
