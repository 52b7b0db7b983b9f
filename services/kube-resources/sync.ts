// Reconciles one resource in the log with its Kubernetes object. Edits on the object are imported first, and then the
// object is updated from the log.
import { isNewer, type KubeObject, pathOf } from "../../shared/agones/kube-objects.ts";
import { type EntityKey, nameOf, namespaceOf } from "../../shared/domain/keys.ts";
import { observePodRefused } from "../../shared/domain/observe.ts";
import { dryRun } from "../../shared/domain/rule.ts";
import { hasStatus, type KubeRequest } from "../../shared/kube/client.ts";
import type { KubeContext } from "../../shared/kube/context.ts";
import { UserError } from "../../shared/support/errors.ts";
import { RateLimiter } from "../../shared/support/rate-limiter.ts";
import type { Informers } from "./informers.ts";
import { baselineOf } from "./rules/baseline.ts";
import { awaitsAddress, newObject, nextUpdate, withoutOurFinalizers, writeDueMs } from "./rules/export.ts";
import { adoptObject, importObject, observeObjectGone } from "./rules/import.ts";
import { isServer, KINDS, resourceAt, type SyncedResource, syncedKind } from "./rules/kinds.ts";
import type { AgonesObjects } from "./takeover/agones-objects.ts";

/**
 * After `requeue`, another step is due at once. After `conflict`, the watch brings the change that calls for one. A
 * number is the time at which one is due.
 */
type SyncResult = "done" | "requeue" | "conflict" | number;

const pathFor = (key: EntityKey): string => pathOf(KINDS[syncedKind(key)].type, namespaceOf(key), nameOf(key));

/** Takes one small step at a time. Any step may be repeated, or raced by another replica. */
export class Sync {
  readonly #context: KubeContext;
  readonly #informers: Informers;
  readonly #agonesObjects: AgonesObjects;
  readonly #rateLimiter: RateLimiter;

  constructor(context: KubeContext, informers: Informers, agonesObjects: AgonesObjects) {
    this.#context = context;
    this.#informers = informers;
    this.#agonesObjects = agonesObjects;
    this.#rateLimiter = new RateLimiter(context.clock, context.settings["kube.writesPerSecond"]);
  }

  async step(key: EntityKey): Promise<SyncResult> {
    const resource = resourceAt(this.#context.reader.state, key);
    // The link is what the log knows of the resource's object: its UID, and the last version that was imported.
    const link = resource?.object;
    if (link?.gone) return "done";
    const cached = this.#informers[syncedKind(key)].get(namespaceOf(key), nameOf(key));
    if (!resource) {
      if (!cached) return "done";
      return this.#isNewToTheLog(key, cached) ? this.#adopt(key, cached, null) : this.#adoptOrRemove(key);
    }
    if (link) {
      const isCacheCurrent =
        cached?.metadata.uid === link.uid && !isNewer(link.version, cached.metadata.resourceVersion);
      return isCacheCurrent ? this.#importThenUpdate(key, cached) : this.#syncFromLiveRead(key, link.uid);
    }
    if (!cached) return resource.deletionMs === undefined ? this.#create(resource) : "done";
    if (baselineOf(cached)?.uid === resource.uid) return this.#importThenUpdate(key, cached);
    throw new UserError("another object of this name is in the way");
  }

  #readLive(key: EntityKey): Promise<KubeObject | undefined> {
    return this.#context.client.find<KubeObject>(pathFor(key), this.#context.signal);
  }

  /** The informer lacks the linked object, or is behind. Only a live read can say that the object is gone. */
  async #syncFromLiveRead(key: EntityKey, uid: string): Promise<SyncResult> {
    const object = await this.#readLive(key);
    if (object?.metadata.uid === uid) return this.#importThenUpdate(key, object);
    await this.#context.writer.commit(observeObjectGone, { key, uid });
    return "done";
  }

  async #importThenUpdate(key: EntityKey, object: KubeObject): Promise<SyncResult> {
    const { reader, writer, clock, signal } = this.#context;
    const baseline = baselineOf(object);
    // Another replica may have written the object from a later position. Older state must not be put over that.
    if (baseline && baseline.position > reader.state.position) await reader.catchUp();
    if (baseline?.log === reader.state.logId && baseline.position > reader.state.position) {
      throw new UserError(`the object was written from position ${baseline.position}, which the log does not reach`);
    }
    if (dryRun(reader.state, importObject, { key, object }, clock.now()).events.length > 0) {
      await writer.commit(importObject, { key, object }, { signal });
      return "requeue";
    }
    const resource = resourceAt(reader.state, key);
    if (resource?.object?.uid !== object.metadata.uid) return "requeue";
    if (awaitsAddress(resource, object)) return "done";
    const dueMs = writeDueMs(resource, object, clock.now());
    if (dueMs !== undefined) return dueMs;
    const update = nextUpdate(reader.state, resource, object);
    if (update) return this.#write(key, { method: "PUT", body: update.object }, update.subresource);
    if (resource.deletionMs === undefined || object.metadata.deletionTimestamp) return "done";
    return this.#delete(key, object);
  }

  async #create(resource: SyncedResource): Promise<SyncResult> {
    const { reader, writer, client, signal } = this.#context;
    const { key, uid } = resource;
    const body = newObject(reader.state, resource);
    if (!body) return "done";
    await this.#rateLimiter.acquire(signal);
    try {
      const path = pathOf(KINDS[syncedKind(key)].type, resource.namespace);
      const object = await client.request<KubeObject>(path, { method: "POST", body, signal });
      this.#informers[syncedKind(key)].cacheResponse(object);
      // The link is logged at once, because a server's pod cannot be created without it.
      await writer.commit(importObject, { key, object }, { signal, isBackground: true });
    } catch (error) {
      // Another replica made it, and the watch will bring it.
      if (hasStatus(error, 409)) return "done";
      if (isServer(resource) && hasStatus(error, 400, 403, 404, 422)) {
        const message = `its GameServer object was refused: ${error.message}`;
        await writer.commit(observePodRefused, { server: { key, uid }, message });
      }
      throw error;
    }
    return "requeue";
  }

  /**
   * The log remembers deleted names. If it has never had this one, the cached object cannot be an outdated copy of one
   * that has come and gone, so it needs no live read. Should another replica be quicker, the commit is void.
   */
  #isNewToTheLog(key: EntityKey, cached: KubeObject): boolean {
    if (this.#context.reader.state.versionOf(key) !== null || this.#informers[syncedKind(key)].isBehind) return false;
    return !baselineOf(cached) && !cached.metadata.deletionTimestamp && !this.#agonesObjects.includes(cached);
  }

  /** Handles an object that the log does not know: a user's new one, or one of ours that outlived its resource. */
  async #adoptOrRemove(key: EntityKey): Promise<SyncResult> {
    const { reader, logger } = this.#context;
    await reader.catchUp();
    if (resourceAt(reader.state, key)) return "requeue";
    const version = reader.state.versionOf(key);
    const object = await this.#readLive(key);
    if (!object) return "done";
    if (reader.state.versionOf(key) !== version) return "requeue";
    const baseline = baselineOf(object);
    if (baseline) {
      await reader.catchUp();
      if (reader.state.versionOf(key) !== version) return "requeue";
      // Only a logged deletion justifies this. Without one the log has lost something, and a match may be running.
      if (baseline.log === reader.state.logId && version !== null) return this.#remove(key, object);
      logger.error({ key }, "the log has no record of an object that Matchyard wrote; leaving it alone");
      return "done";
    }
    if (object.metadata.deletionTimestamp) return this.#remove(key, object);
    if (this.#agonesObjects.includes(object)) {
      const isAdopted = await this.#agonesObjects.adoptLate({ key, object }, version);
      return isAdopted ? "requeue" : "done";
    }
    return this.#adopt(key, object, version);
  }

  async #adopt(key: EntityKey, object: KubeObject, version: string | null): Promise<SyncResult> {
    const { writer, logger, signal } = this.#context;
    const options = { signal, isBackground: true };
    const { result: refusal } = await writer.commit(adoptObject, { key, object, version }, options);
    if (!refusal) return "requeue";
    logger.error({ key, cause: refusal }, "an object that bypassed admission is invalid; ignoring it");
    return "done";
  }

  /** Takes our finalizers off an object and, in a later step, deletes it. */
  async #remove(key: EntityKey, object: KubeObject): Promise<SyncResult> {
    const { metadata } = object;
    const finalizers = withoutOurFinalizers(metadata.finalizers);
    if (finalizers.length < (metadata.finalizers?.length ?? 0)) {
      return this.#write(key, { method: "PUT", body: { ...object, metadata: { ...metadata, finalizers } } });
    }
    return metadata.deletionTimestamp ? "done" : this.#delete(key, object);
  }

  async #delete(key: EntityKey, object: KubeObject): Promise<SyncResult> {
    if (this.#agonesObjects.blocksDeletionOf(object)) return "done";
    const body = { preconditions: { uid: object.metadata.uid }, propagationPolicy: "Background" };
    return this.#write(key, { method: "DELETE", body });
  }

  async #write(key: EntityKey, request: KubeRequest, subresource?: "status"): Promise<SyncResult> {
    const { client, signal } = this.#context;
    const path = subresource ? `${pathFor(key)}/${subresource}` : pathFor(key);
    await this.#rateLimiter.acquire(signal);
    try {
      const response = await client.request<KubeObject>(path, { ...request, signal });
      // If the object changed, the informer announces that, which queues the key for its next step.
      if (request.method === "PUT") this.#informers[syncedKind(key)].cacheResponse(response);
      return "done";
    } catch (error) {
      if (hasStatus(error, 404, 409)) return "conflict";
      throw error;
    }
  }
}
