// The loop that records one kind of object. nodes.ts, servers.ts and service.ts supply what differs between kinds.
import { type KubeObject, pathOf, type ResourceType } from "../../shared/agones/kube-objects.ts";
import { type EntityKey, kindOf, nameOf, namespaceOf } from "../../shared/domain/keys.ts";
import type { Rule, WakeAtMs } from "../../shared/domain/rule.ts";
import { type KubeContext, report } from "../../shared/kube/context.ts";
import type { Informer, InformerChange } from "../../shared/kube/informer.ts";
import { CommitTooLargeError } from "../../shared/log/errors.ts";
import { type RunningReconciler, reconcile } from "../../shared/service/reconcile.ts";
import { wallTimeOf } from "../../shared/support/clock.ts";
import type { ObservedVersion } from "./rules/objects.ts";
import { type RecordedKind, recordGone } from "./rules/objects.ts";

const OBJECTS_AT_ONCE = 64;
/** How many versions of one object can wait while the log is away. Later ones replace the last, and count as late. */
const MAX_PENDING_VERSIONS = 32;
/** How often to read an object that exists, but that the watch does not show. */
const UNWATCHED_POLL_MS = 5_000;

export interface RecorderOptions<Item extends KubeObject<unknown, unknown>, Captured> {
  kind: RecordedKind;
  type: ResourceType;
  informer: Informer<Item>;
  /** Nothing is recorded until this resolves. */
  listed: Promise<unknown>;
  /** Consecutive versions with the same key may be recorded as one. */
  coalesceKey(item: Item): string;
  /** Captures facts about other objects at the moment that a version arrives. They are passed on to `record`. */
  captureOnArrival(item: Item): Captured;
  /** Resolves with a time if the version must wait until then. `arrivedMs` is on the monotonic clock. */
  record(observed: ObservedVersion<Item> & Captured, arrivedMs: number): Promise<WakeAtMs>;
  /** Runs before an object's deletion is logged. */
  beforeGone?(key: EntityKey, uid: string): Promise<void>;
  /** Runs whenever all of an object's pending versions have been recorded. */
  afterRecording?(key: EntityKey): Promise<WakeAtMs>;
}

interface PendingVersion<Item, Captured> extends InformerChange<Item> {
  captured: Captured;
  coalesceKey: string;
  arrivedMs: number;
  /** The change may be much older than its arrival. */
  isLate: boolean;
}

export const keyOf = (kind: RecordedKind, { namespace, name }: { namespace?: string; name: string }): EntityKey =>
  kind === "node" ? `node/${name}` : `${kind}/${namespace}/${name}`;

const withoutLargeFields = ({ metadata, spec, status }: KubeObject): KubeObject => ({
  metadata: { ...metadata, annotations: {} },
  spec: { ...spec, template: undefined, lists: undefined },
  status: { ...status, lists: undefined, players: undefined },
});

/** Like `report`, but an object that is too large for a record is logged without its large fields. */
export async function reportObject<Input extends ObservedVersion>(
  context: KubeContext,
  rule: Rule<Input>,
  input: Input,
): Promise<undefined> {
  try {
    await report(context, rule, input);
  } catch (error) {
    if (!(error instanceof CommitTooLargeError)) throw error;
    context.logger.warn({ key: input.key }, "an object is too large; recording it without templates and lists");
    await report(context, rule, { ...input, object: withoutLargeFields(input.object) });
  }
}

/**
 * Records each version of one kind's objects, in order. The newest alone would not do: a moment after the change that
 * matters, a node's address can be back, or a server deleted.
 */
export function startRecorder<Item extends KubeObject<unknown, unknown>, Captured>(
  context: KubeContext,
  options: RecorderOptions<Item, Captured>,
): RunningReconciler {
  const { client, reader, clock, signal } = context;
  const { kind, type, informer } = options;
  const pending = new Map<EntityKey, PendingVersion<Item, Captured>[]>();

  const loggedUid = (key: EntityKey) => reader.state.get(kind, key)?.uid;
  const cachedUid = (key: EntityKey) => informer.get(namespaceOf(key) || undefined, nameOf(key))?.metadata.uid;

  async function liveUid(key: EntityKey): Promise<string | undefined> {
    const object = await client.find<Item>(pathOf(type, namespaceOf(key), nameOf(key)), signal);
    return object?.metadata.uid;
  }

  async function reportGone(key: EntityKey, uid: string): Promise<void> {
    await options.beforeGone?.(key, uid);
    await report(context, recordGone, { key, uid });
  }

  async function record(key: EntityKey, version: PendingVersion<Item, Captured>): Promise<WakeAtMs> {
    const { item, captured, arrivedMs, isLate, deleted } = version;
    const { uid } = item.metadata;
    const formerUid = loggedUid(key);
    const lastCommit = reader.state.versionOf(key);
    // The name has been used before, so another recorder may already have logged this object and its deletion.
    if (formerUid !== uid && lastCommit !== null) {
      if ((await liveUid(key)) !== uid) return undefined;
      if (formerUid !== undefined) {
        await reportGone(key, formerUid);
        return clock.now();
      }
      if (reader.state.versionOf(key) !== lastCommit) return clock.now();
    }
    const timing = isLate ? {} : { seenMs: wallTimeOf(clock, arrivedMs) };
    const observed = { key, object: item, after: reader.state.versionOf(key), ...timing, ...captured };
    const wakeAtMs = await options.record(observed, arrivedMs);
    if (wakeAtMs === undefined && deleted) await reportGone(key, uid);
    return wakeAtMs;
  }

  async function work(key: EntityKey): Promise<WakeAtMs> {
    await options.listed;
    if (signal.aborted) return undefined;
    const versions = pending.get(key) ?? [];
    while (versions[0]) {
      const wakeAtMs = await record(key, versions[0]);
      if (wakeAtMs !== undefined) return wakeAtMs;
      versions.shift();
    }
    if (pending.get(key)?.length === 0) pending.delete(key);
    const uid = loggedUid(key);
    if (uid === undefined || cachedUid(key) === uid) return options.afterRecording?.(key);
    // The log has an object that the informer lacks. Only a live read can say that it is gone.
    if ((await liveUid(key)) === uid) return clock.now() + UNWATCHED_POLL_MS;
    // Versions that arrived during the read come first.
    if (!pending.has(key)) await reportGone(key, uid);
    return undefined;
  }

  function enqueue({ item, deleted }: InformerChange<Item>): void {
    const key = keyOf(kind, item.metadata);
    const versions = pending.get(key) ?? [];
    const coalesceKey = `${item.metadata.uid} ${deleted} ${options.coalesceKey(item)}`;
    const version = {
      item,
      deleted,
      coalesceKey,
      captured: options.captureOnArrival(item),
      arrivedMs: clock.monotonic(),
      isLate: informer.isBehind,
    };
    // The first version is never changed, because it may be in the middle of being recorded.
    const last = versions.length > 1 ? versions.at(-1) : undefined;
    if (last?.coalesceKey === coalesceKey) last.item = item;
    else if (versions.length >= MAX_PENDING_VERSIONS) versions.splice(-1, 1, { ...version, isLate: true });
    else versions.push(version);
    pending.set(key, versions);
    reconciling.queue.mark(key);
  }

  const reconciling = reconcile(context, {
    name: "shadow",
    concurrency: OBJECTS_AT_ONCE,
    subjects: (state) => [...Array.from(state.all(kind), ({ key }) => key), ...pending.keys()],
    // Except for nodes, only a recorder's own watch queues work. Otherwise it could take an object for gone that
    // another recorder has merely seen first.
    affectedBy: (_state, { event }) => (kind === "node" && kindOf(event.entity) === kind ? [event.entity] : []),
    work,
  });
  informer.onChange.add(enqueue);
  return reconciling;
}
