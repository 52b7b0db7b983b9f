// After a recovery, these rules rebuild resources from the objects that the lost log wrote. They keep UIDs, ports and
// owners.
import { z } from "zod";
import { isNewer, type KubeObject } from "../../../shared/agones/kube-objects.ts";
import { portSchema } from "../../../shared/agones/specs.ts";
import { syncedFieldsOf } from "../../../shared/agones/synced-fields.ts";
import type { GameServer, Owner } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { isLive } from "../../../shared/domain/game-server.ts";
import { eventsForFoundServer, mayBeLost, recoveryOf } from "../../../shared/domain/recovery.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import { getOwn } from "../../../shared/support/records.ts";
import { baselineOf } from "./baseline.ts";
import { creationOf, type ObservedObject, objectObserved } from "./import.ts";
import { resourceAt } from "./kinds.ts";

/** The log gave its own UID to what it made, and took the object's for what a user made. */
export const loggedUidOf = (object: KubeObject): string => baselineOf(object)?.uid ?? object.metadata.uid;

/** Sets counters and lists to what the object shows. `before` is what the lists hold until then. */
export function counterAndListEvents({ key: entity, object }: ObservedObject, before: GameServer["lists"]): Event[] {
  const { counters, lists } = syncedFieldsOf(object);
  const events: Event[] = [];
  for (const [name, counter] of Object.entries(counters)) {
    events.push({ type: "CounterChanged", entity, name, ...counter });
  }
  for (const [name, { capacity, values }] of Object.entries(lists)) {
    const removed = getOwn(before, name)?.values ?? [];
    events.push({ type: "ListChanged", entity, name, capacity, removed, added: values });
  }
  return events;
}

/** What the object shows of a match. An ending counts only if the lost log had decided it. */
function statusEvents(observed: ObservedObject, known?: GameServer): Event[] {
  const { key: entity, object } = observed;
  const { labels, annotations } = syncedFieldsOf(object);
  const why = { reason: "Recovered", message: "its Kubernetes object says that it had ended" };
  const loggedState = baselineOf(object)?.fingerprint?.state;
  const initialLists = syncedFieldsOf({ metadata: {}, status: { lists: object.spec?.lists } }).lists;
  const events: Event[] = known ? [{ type: "MetadataChanged", entity, labels, annotations }] : [];
  events.push(...counterAndListEvents(observed, { ...initialLists, ...known?.lists }));
  if (loggedState === "Shutdown") events.push({ type: "ShutdownRequested", entity, ...why });
  if (loggedState === "Unhealthy" || loggedState === "Error") events.push({ type: "MarkedUnhealthy", entity, ...why });
  return events;
}

/** Adopts an object that the recovered log lacks. The result is why it cannot be adopted. */
export const readoptObject: Rule<ObservedObject & { owner?: Owner }, string | undefined> = {
  name: "readopt-object",
  version: 1,
  decide(state, observed, { random }) {
    const { key, object, owner } = observed;
    if (resourceAt(state, key) || !mayBeLost(state, key)) return nothing;
    const creation = creationOf(state, observed, random);
    if (typeof creation === "string") return { events: [], result: creation };
    const uid = loggedUidOf(object);
    if (creation.type === "GameServerSetApplied") {
      // At size 0 it makes no servers while its members are still to come, and it never removes Allocated ones.
      const spec = { ...creation.spec, replicas: 0 };
      return emit({ ...creation, uid, ...(owner && { owner }), spec }, objectObserved(observed));
    }
    if (creation.type !== "GameServerApplied") return emit({ ...creation, uid }, objectObserved(observed));
    const { labels, annotations, state: serverState } = syncedFieldsOf(object);
    const { data: ports } = z.array(portSchema).safeParse(object.spec?.ports ?? []);
    if (!ports) return { events: [], result: "its ports cannot be read" };
    const found = { key, uid, owner, metadata: { labels, annotations }, spec: creation.spec };
    const adoption = eventsForFoundServer(state, { ...found, ...(serverState !== "PortAllocation" && { ports }) });
    return emit(...adoption, ...statusEvents(observed), objectObserved(observed));
  },
};

/** Updates a server that the recovery kept, if its object was written from a record that is lost. */
export const refreshServer: Rule<ObservedObject> = {
  name: "refresh-server",
  version: 1,
  decide(state, observed) {
    const { metadata } = observed.object;
    const server = state.server(observed.key);
    const baseline = baselineOf(observed.object);
    if (!server || !isLive(server) || server.uid !== baseline?.uid) return nothing;
    if (baseline.position <= (recoveryOf(state)?.trusted ?? Infinity)) return nothing;
    if (server.object && !isNewer(metadata.resourceVersion, server.object.version)) return nothing;
    return emit(...statusEvents(observed, server), objectObserved(observed));
  },
};

/** Gives a set its size back, once its members are adopted. A fleet that is in the log does that itself. */
export const resizeSet: Rule<ObservedObject> = {
  name: "resize-readopted-set",
  version: 1,
  decide(state, { key: entity, object }) {
    const set = state.set(entity);
    const to = Number(object.spec?.replicas ?? 0);
    if (set?.object?.version !== object.metadata.resourceVersion || set.spec.replicas !== 0 || to === 0) return nothing;
    if (set.owner && state.fleet(set.owner.key)) return nothing;
    return emit({ type: "GameServerSetScaled", entity, from: 0, to });
  },
};
