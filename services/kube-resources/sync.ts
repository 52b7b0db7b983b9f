import { isNewer, type KubeObject, pathOf } from "../../shared/agones/kube-objects.ts";
import { isLive } from "../../shared/domain/game-server.ts";
import { type EntityKey, nameOf, namespaceOf } from "../../shared/domain/keys.ts";
import { observePodRefused } from "../../shared/domain/observe.ts";
import { dryRun } from "../../shared/domain/rule.ts";
import { takeoverPolicy } from "../../shared/domain/takeover.ts";
import { hasStatus, type KubeClient, type KubeRequest } from "../../shared/kube/client.ts";
import type { Informer } from "../../shared/kube/informer.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { UserError } from "../../shared/support/errors.ts";
import type { RateLimiter } from "../../shared/support/rate-limiter.ts";
import { baselineOf } from "./rules/baseline.ts";
import { newObject, nextUpdate, withoutOurFinalizers } from "./rules/export.ts";
import { adoptObject, importObject, observeObjectGone } from "./rules/import.ts";
import { isServer, KINDS, keyOfObject, resourceAt, type Synced, type SyncedKind, syncedKind } from "./rules/kinds.ts";
import { isStrayOf, needsTakeover, takeOverObject } from "./rules/take-over.ts";
import { nodeOf, podPortsOf } from "./takeover.ts";

export type Mirrors = Record<SyncedKind, Informer<KubeObject>>;

export interface SyncOptions extends Pick<ServiceContext, "reader" | "writer" | "logger" | "clock"> {
  client: KubeClient;
  mirrors: Mirrors;
  pacer: RateLimiter;
  signal: AbortSignal;
}

/** After `again`, another look is due at once. After `conflict`, the watch will bring the reason for one. */
type Step = "done" | "again" | "conflict";

const pathFor = (key: EntityKey): string => pathOf(KINDS[syncedKind(key)].type, namespaceOf(key), nameOf(key));

/** Brings one resource and its object in step, one small step at a time. Any step may be repeated, or raced. */
export class Sync {
  readonly #options: SyncOptions;

  constructor(options: SyncOptions) {
    this.#options = options;
  }

  async step(key: EntityKey): Promise<Step> {
    const { reader, mirrors } = this.#options;
    const resource = resourceAt(reader.state, key);
    const link = resource?.object;
    if (link?.gone) return "done";
    const object = mirrors[syncedKind(key)].get(namespaceOf(key), nameOf(key));
    if (!resource) return object ? this.#adoptOrClear(key) : "done";
    if (link && (object?.metadata.uid !== link.uid || isNewer(link.version, object.metadata.resourceVersion))) {
      return this.#lookFor(resource, link.uid);
    }
    if (!object) return resource.deletionMs === undefined ? this.#create(resource) : "done";
    if (link || baselineOf(object)?.uid === resource.uid) return this.#exchange(resource, object);
    throw new UserError("another object of this name is in the way");
  }

  #readLive(key: EntityKey): Promise<KubeObject | undefined> {
    return this.#options.client.find<KubeObject>(pathFor(key), this.#options.signal);
  }

  /** The mirror lacks the linked object, or is behind. Only a live read can say that it is gone. */
  async #lookFor(resource: Synced, uid: string): Promise<Step> {
    const object = await this.#readLive(resource.key);
    if (object?.metadata.uid === uid) return this.#exchange(resource, object);
    await this.#options.writer.commit(observeObjectGone, { key: resource.key, uid });
    return "done";
  }

  async #exchange({ key }: Synced, object: KubeObject): Promise<Step> {
    const { reader, writer, clock } = this.#options;
    const baseline = baselineOf(object);
    // Another replica has written from further on. Older state must not be put over that.
    if (baseline && baseline.position > reader.state.position) await reader.catchUp();
    if (baseline?.log === reader.state.logId && baseline.position > reader.state.position) {
      throw new UserError(`the object was written from position ${baseline.position}, which the log does not reach`);
    }
    if (dryRun(reader.state, importObject, { key, object }, clock.now()).events.length > 0) {
      await writer.commit(importObject, { key, object }, { signal: this.#options.signal });
      return "again";
    }
    const resource = resourceAt(reader.state, key);
    if (resource?.object?.uid !== object.metadata.uid) return "again";
    // An adopted server is given its address once its pod is logged. Until then, the object keeps the one it shows.
    if (isServer(resource) && isLive(resource) && !resource.placement && object.status?.address) return "done";
    const update = nextUpdate(reader.state, resource, object);
    if (update)
      return this.#write(key, update.subresource ? `/${update.subresource}` : "", {
        method: "PUT",
        body: update.object,
      });
    return resource.deletionMs === undefined || object.metadata.deletionTimestamp ? "done" : this.#delete(key, object);
  }

  async #create(resource: Synced): Promise<Step> {
    const { reader, writer, client, pacer, mirrors, signal } = this.#options;
    const { key, uid } = resource;
    const body = newObject(reader.state, resource);
    if (!body) return "done";
    await pacer.turn(signal);
    try {
      const path = pathOf(KINDS[syncedKind(key)].type, resource.namespace);
      const object = await client.request<KubeObject>(path, { method: "POST", body, signal });
      mirrors[syncedKind(key)].note(object);
      // At once, since a server's pod waits for it.
      await writer.commit(importObject, { key, object }, { signal });
    } catch (error) {
      // Another replica made it, and the watch will bring it.
      if (hasStatus(error, 409)) return "done";
      if (!isServer(resource) || !hasStatus(error, 400, 403, 404, 422)) throw error;
      await writer.commit(observePodRefused, {
        server: { key, uid },
        message: `its GameServer object was refused: ${error.message}`,
      });
      throw error;
    }
    return "again";
  }

  /** An object that the log does not know: a user's new one, or one of ours that outlived its resource. */
  async #adoptOrClear(key: EntityKey): Promise<Step> {
    const { reader, writer, logger, signal } = this.#options;
    await reader.catchUp();
    if (resourceAt(reader.state, key)) return "again";
    const version = reader.state.versionOf(key);
    const object = await this.#readLive(key);
    if (!object || reader.state.versionOf(key) !== version) return object ? "again" : "done";
    const baseline = baselineOf(object);
    if (baseline) {
      await reader.catchUp();
      if (reader.state.versionOf(key) !== version) return "again";
      // Only a logged deletion justifies this. Without one the log has lost something, and a match may be running.
      if (baseline.log === reader.state.logId && version !== null) return this.#clear(key, object);
      logger.error({ key }, "the log has no record of an object that Matchyard wrote; leaving it alone");
      return "done";
    }
    if (object.metadata.deletionTimestamp) return this.#clear(key, object);
    if (needsTakeover(reader.state, object)) return this.#adoptLate(key, object, version);
    const { result: refusal } = await writer.commit(adoptObject, { key, object, version }, { signal });
    if (refusal) logger.error({ key, cause: refusal }, "an object that bypassed admission is invalid; ignoring it");
    return refusal ? "done" : "again";
  }

  /** One that a take-over left alone, and that may have been mended since. As a new server, it would lose its match. */
  async #adoptLate(key: EntityKey, object: KubeObject, version: string | null): Promise<Step> {
    const { reader, writer, logger, signal } = this.#options;
    let cause: string | undefined = "Agones made it, and the Helm value takeover was not set";
    if (takeoverPolicy.of(reader.state)) {
      const [node, podPorts] = await Promise.all([nodeOf(this.#options, object), podPortsOf(this.#options, object)]);
      cause = (await writer.commit(takeOverObject, { key, object, version, node, podPorts }, { signal })).result;
    }
    if (cause) logger.error({ key, cause }, "cannot adopt an object from Agones; leaving it alone");
    return cause ? "done" : "again";
  }

  #hasStrays(set: KubeObject): boolean {
    const { reader, mirrors } = this.#options;
    if (set.kind !== "GameServerSet" || !takeoverPolicy.of(reader.state)) return false;
    return [...mirrors.gs.values()].some((object) =>
      isStrayOf(reader.state, set, { key: keyOfObject("gs", object), object }),
    );
  }

  async #clear(key: EntityKey, object: KubeObject): Promise<Step> {
    const { metadata } = object;
    const finalizers = withoutOurFinalizers(metadata.finalizers);
    if (finalizers.length === (metadata.finalizers?.length ?? 0))
      return metadata.deletionTimestamp ? "done" : this.#delete(key, object);
    return this.#write(key, "", { method: "PUT", body: { ...object, metadata: { ...metadata, finalizers } } });
  }

  async #delete(key: EntityKey, object: KubeObject): Promise<Step> {
    if (this.#hasStrays(object)) return "done";
    const body = { preconditions: { uid: object.metadata.uid }, propagationPolicy: "Background" };
    return this.#write(key, "", { method: "DELETE", body });
  }

  async #write(key: EntityKey, suffix: string, request: KubeRequest): Promise<Step> {
    const { client, pacer, mirrors, signal } = this.#options;
    await pacer.turn(signal);
    try {
      const after = await client.request<KubeObject>(pathFor(key) + suffix, { ...request, signal });
      // If it changed, the mirror announces that, and with it comes a look for the next step.
      if (request.method === "PUT") mirrors[syncedKind(key)].note(after);
      return "done";
    } catch (error) {
      if (hasStatus(error, 404, 409)) return "conflict";
      throw error;
    }
  }
}
