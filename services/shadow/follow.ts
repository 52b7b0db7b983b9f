import { type KubeObject, pathOf, type ResourceType } from "../../shared/agones/kube-objects.ts";
import { type EntityKey, kindOf, nameOf, namespaceOf } from "../../shared/domain/keys.ts";
import type { Rule, WakeAtMs } from "../../shared/domain/rule.ts";
import { type RuntimeContext, report } from "../../shared/kube/context.ts";
import type { Informer } from "../../shared/kube/informer.ts";
import { CommitTooLargeError } from "../../shared/log/errors.ts";
import { type Reconciling, reconcile } from "../../shared/service/reconcile.ts";
import { wallTimeOf } from "../../shared/support/wall-time.ts";
import { type RecordedKind, recordGone } from "./rules/gone.ts";
import type { Sighting } from "./rules/sighting.ts";

const OBJECTS_AT_ONCE = 64;
/** Of one object, while the log is away. Beyond it they run together, and lose their time. */
const VERSIONS_KEPT = 32;
/** For an object that exists and that the watch does not show. */
const UNWATCHED_POLL_MS = 5_000;

export interface Subject<Item extends KubeObject<unknown, unknown>, Scene> {
  kind: RecordedKind;
  type: ResourceType;
  mirror: Informer<Item>;
  /** Nothing is recorded before this. */
  listed: Promise<unknown>;
  /** Versions that follow each other and agree in this may be recorded as one. */
  gist(item: Item): string;
  /** What else is to be noted the moment that a version arrives. */
  scene(item: Item): Scene;
  /** Resolves with a time if the version must wait. `arrivedMs` is on the monotonic clock. */
  record(sighting: Sighting<Item> & Scene, arrivedMs: number): Promise<WakeAtMs>;
  beforeGone?(key: EntityKey, uid: string): Promise<void>;
  /** Runs whenever the object's versions are all recorded. */
  afterwards?(key: EntityKey): Promise<WakeAtMs>;
}

interface Version<Item, Scene> {
  item: Item;
  scene: Scene;
  gist: string;
  arrivedMs: number;
  late: boolean;
  deleted: boolean;
}

export const keyOf = (kind: RecordedKind, { namespace, name }: { namespace?: string; name: string }): EntityKey =>
  kind === "node" ? `node/${name}` : `${kind}/${namespace}/${name}`;

/** An object too large for a record is recorded without its bulk. */
export async function reportObject<Input extends Sighting>(context: RuntimeContext, rule: Rule<Input>, input: Input) {
  await report(context, rule, input).catch((error: unknown) => {
    if (!(error instanceof CommitTooLargeError)) throw error;
    context.logger.warn({ key: input.key }, "an object is too large; recording it without templates and lists");
    const { metadata, spec, status } = input.object;
    const object = {
      metadata: { ...metadata, annotations: {} },
      spec: { ...spec, template: undefined, lists: undefined },
      status: { ...status, lists: undefined, players: undefined },
    };
    return report(context, rule, { ...input, object });
  });
  return undefined;
}

/**
 * Records each version of one kind's objects, in order. The newest alone would not do: an address can be back, and a
 * server deleted, a moment after the change that matters.
 */
export function follow<Item extends KubeObject<unknown, unknown>, Scene>(
  context: RuntimeContext,
  subject: Subject<Item, Scene>,
): Reconciling {
  const { client, reader, clock, signal } = context;
  const { kind, type, mirror } = subject;
  const backlog = new Map<EntityKey, Version<Item, Scene>[]>();
  const loggedUid = (key: EntityKey) => reader.state.get(kind, key)?.uid;
  const liveUid = async (key: EntityKey) =>
    (await client.find<Item>(pathOf(type, namespaceOf(key), nameOf(key)), signal))?.metadata.uid;

  async function gone(key: EntityKey, uid: string): Promise<void> {
    await subject.beforeGone?.(key, uid);
    await report(context, recordGone, { key, uid });
  }

  async function record(key: EntityKey, { item, scene, arrivedMs, late, deleted }: Version<Item, Scene>) {
    const { uid } = item.metadata;
    const earlier = loggedUid(key);
    // The name has been used, so this may be an object that another recorder has already seen out.
    if (earlier !== uid && reader.state.versionOf(key) !== null) {
      const after = reader.state.versionOf(key);
      if ((await liveUid(key)) !== uid) return undefined;
      if (earlier !== undefined) await gone(key, earlier);
      if (earlier !== undefined || reader.state.versionOf(key) !== after) return clock.now();
    }
    const timing = late ? {} : { seenMs: wallTimeOf(clock, arrivedMs) };
    const sighting = { key, object: item, after: reader.state.versionOf(key), ...timing };
    const wakeAtMs = await subject.record({ ...sighting, ...scene }, arrivedMs);
    if (wakeAtMs === undefined && deleted) await gone(key, uid);
    return wakeAtMs;
  }

  async function work(key: EntityKey): Promise<WakeAtMs> {
    await subject.listed;
    if (signal.aborted) return undefined;
    const versions = backlog.get(key) ?? [];
    for (let version = versions[0]; version; version = versions[0]) {
      const wakeAtMs = await record(key, version);
      if (wakeAtMs !== undefined) return wakeAtMs;
      versions.shift();
    }
    if (backlog.get(key)?.length === 0) backlog.delete(key);
    const uid = loggedUid(key);
    if (uid === undefined || mirror.get(namespaceOf(key) || undefined, nameOf(key))?.metadata.uid === uid) {
      return subject.afterwards?.(key);
    }
    if ((await liveUid(key)) === uid) return clock.now() + UNWATCHED_POLL_MS;
    // Versions that arrived during the read come first.
    if (!backlog.has(key)) await gone(key, uid);
    return undefined;
  }

  const reconciling = reconcile(context, {
    name: "shadow",
    concurrency: OBJECTS_AT_ONCE,
    subjects: (state) => [...Array.from(state.all(kind), ({ key }) => key), ...backlog.keys()],
    // Only its own watch moves a recorder on: it must not take for gone what another has merely seen first.
    affectedBy: (_state, { event }) => (kind === "node" && kindOf(event.entity) === kind ? [event.entity] : []),
    work,
  });
  mirror.onChange.add(({ item, deleted }) => {
    const key = keyOf(kind, item.metadata);
    const versions = backlog.get(key) ?? [];
    const gist = `${item.metadata.uid} ${deleted} ${subject.gist(item)}`;
    const version = {
      item,
      deleted,
      gist,
      scene: subject.scene(item),
      arrivedMs: clock.monotonic(),
      late: mirror.isBehind,
    };
    // The first may be in the middle of being recorded.
    const last = versions.length > 1 ? versions.at(-1) : undefined;
    if (last?.gist === gist) last.item = item;
    else if (versions.length >= VERSIONS_KEPT) versions.splice(-1, 1, { ...version, late: true });
    else versions.push(version);
    backlog.set(key, versions);
    reconciling.queue.mark(key);
  });
  return reconciling;
}
