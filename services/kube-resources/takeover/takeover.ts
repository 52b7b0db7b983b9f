// The take-over from Agones, phase by phase: wait until Agones has stopped, adopt its objects, and watch for its
// return. The decisions themselves are in rules/takeover/.
import { CONFIG_MAPS, pathOf } from "../../../shared/agones/kube-objects.ts";
import { awaitsAdoptedPod } from "../../../shared/domain/game-server.ts";
import { BLANK_BESIDE_PODS, recoveryOf } from "../../../shared/domain/recovery.ts";
import { isAdopting, takeoverPolicy } from "../../../shared/domain/takeover.ts";
import type { KubeContext } from "../../../shared/kube/context.ts";
import { sleep } from "../../../shared/support/clock.ts";
import { messageOf } from "../../../shared/support/errors.ts";
import { cachedObjects, type Informers, inBatches } from "../informers.ts";
import { baselineOf } from "../rules/baseline.ts";
import { importObject } from "../rules/import.ts";
import { beginTakeover, finishTakeover } from "../rules/takeover/adoption.ts";
import { hostPortsOf } from "../rules/takeover/running-ports.ts";
import type { AgonesObjects } from "./agones-objects.ts";
import { TAKEOVER_CONFIG_MAP, watchForAgones, whyAgonesMayRun } from "./agones-stopped.ts";

const RETRY_MS = 500;

/** What an attempt is still waiting for, or undefined once it has succeeded. */
type WaitingFor = string | undefined;

/** A run may be interrupted, repeated or raced by another replica. The other rules wait until one run has finished. */
export class TakeoverRunner {
  readonly #context: KubeContext;
  readonly #informers: Informers;
  readonly #objects: AgonesObjects;
  /** Agones's namespace. It is empty if no take-over was asked for. */
  readonly #namespace: string;
  /** While this is true, Agones is still in charge and the informers have not been started. */
  isWaitingForAgones = false;

  constructor(context: KubeContext, informers: Informers, objects: AgonesObjects) {
    this.#context = context;
    this.#informers = informers;
    this.#objects = objects;
    this.#namespace = context.settings["kube.takeOverFrom"];
  }

  /** Objects must be listed only after this, or the list could lack Agones's last allocation. */
  async waitUntilAgonesStops(): Promise<void> {
    const { client, signal } = this.#context;
    if (!this.#namespace) return;
    this.isWaitingForAgones = true;
    await this.#retry(async () => (this.#isDone() ? undefined : whyAgonesMayRun(client, this.#namespace, signal)));
    this.isWaitingForAgones = false;
  }

  /** Resolves once the take-over is done. One that the log shows as begun is finished even without the setting. */
  async takeOver(): Promise<void> {
    if (!this.#namespace && !isAdopting(this.#context.reader.state)) return;
    await this.#retry(() => this.#attempt());
    // This rejects only when the service stops, and syncing need not wait for it.
    this.#retry(() => this.#publishStatus()).catch(() => {});
    if (this.#namespace) void watchForAgones(this.#context, this.#namespace);
  }

  #isDone(): boolean {
    return takeoverPolicy.of(this.#context.reader.state)?.phase === "done";
  }

  async #attempt(): Promise<WaitingFor> {
    const { reader, writer, logger, signal } = this.#context;
    await reader.catchUp();
    if (this.#isDone()) return undefined;
    if (!isAdopting(reader.state) && this.#hasServersOfAnotherLog()) {
      // A log that is now lost did the take-over, and these objects may lack its last allocations. Only a recovery may
      // adopt them.
      if (recoveryOf(reader.state)) await writer.commit(finishTakeover, { leftAlone: 0, heldPorts: [] }, { signal });
      else reader.reportDamage(BLANK_BESIDE_PODS);
      return reader.failure?.message;
    }
    await writer.commit(beginTakeover, undefined, { signal });
    const leftAlone = await this.#objects.adoptAll();
    await this.#retry(async () => {
      const lacksPods = [...reader.state.all("gs")].some(awaitsAdoptedPod);
      return lacksPods && isAdopting(reader.state) ? "kube-runtime has not reported every pod yet" : undefined;
    });
    // Agones's sidecars have gone on writing, and a server that one has allocated must not be offered as Ready.
    const servers = cachedObjects(this.#informers, "gs");
    await inBatches(servers, (observed) => writer.commit(importObject, observed, { signal }));
    const heldPorts = [...new Set(leftAlone.flatMap(({ object }) => hostPortsOf(object)))].sort((a, b) => a - b);
    await writer.commit(finishTakeover, { leftAlone: leftAlone.length, heldPorts }, { signal });
    logger.info({ servers: reader.state.count("gs"), leftAlone: leftAlone.length }, "the take-over is done");
    return undefined;
  }

  #hasServersOfAnotherLog(): boolean {
    const { logId } = this.#context.reader.state;
    return cachedObjects(this.#informers, "gs").some(({ object }) => {
      const baseline = baselineOf(object);
      return baseline !== undefined && baseline.log !== logId;
    });
  }

  /** Writes the progress to the ConfigMap, for people and for `kubectl wait`. In a merge patch, null removes a key. */
  async #publishStatus(waitingFor: string | null = null): Promise<undefined> {
    const { reader, client, signal } = this.#context;
    if (!this.#namespace) return;
    const { phase = "waiting", leftAlone = 0 } = takeoverPolicy.of(reader.state) ?? {};
    const body = { data: { phase, leftAlone: String(leftAlone), waitingFor } };
    await client.request(pathOf(CONFIG_MAPS, this.#namespace, TAKEOVER_CONFIG_MAP), { method: "PATCH", body, signal });
  }

  /** Retries until `attempt` succeeds, and reports each new cause of waiting. Rejects once the service stops. */
  async #retry(attempt: () => Promise<WaitingFor>): Promise<void> {
    const { clock, logger, signal } = this.#context;
    let reported: WaitingFor;
    while (true) {
      signal.throwIfAborted();
      const cause = await attempt().catch(messageOf);
      if (cause === undefined) return;
      if (cause !== reported && !signal.aborted) {
        reported = cause;
        logger.info({ cause }, "the take-over is waiting");
        // This may overwrite the status of a replica that has finished meanwhile. This one then publishes that next.
        await this.#publishStatus(cause).catch(() => {});
      }
      await sleep(clock, RETRY_MS, signal);
    }
  }
}
