// After a recovery: from the objects that an earlier log wrote, back to this one. UIDs, ports and owners are kept.
import { z } from "zod";
import { isNewer, type KubeObject } from "../../../shared/agones/kube-objects.ts";
import { portSchema } from "../../../shared/agones/specs.ts";
import { syncedFieldsOf } from "../../../shared/agones/synced-fields.ts";
import type { GameServer, Owner } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { isLive } from "../../../shared/domain/game-server.ts";
import { adoptionOf, mayBeLost, recoveryOf } from "../../../shared/domain/recovery.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import { own } from "../../../shared/support/records.ts";
import { baselineOf } from "./baseline.ts";
import { applied, observed, type Sighting } from "./import.ts";
import { resourceAt } from "./kinds.ts";

/** The log gave its own UID to what it made, and took the object's for what a user made. */
export const loggedUidOf = (object: KubeObject): string => baselineOf(object)?.uid ?? object.metadata.uid;

/** Brings counters and lists to what the object shows, from lists that hold `before`. */
export function countEvents({ key: entity, object }: Sighting, before: GameServer["lists"]): Event[] {
  const { counters, lists } = syncedFieldsOf(object);
  const events: Event[] = [];
  for (const [name, counter] of Object.entries(counters))
    events.push({ type: "CounterChanged", entity, name, ...counter });
  for (const [name, { capacity, values }] of Object.entries(lists))
    events.push({
      type: "ListChanged",
      entity,
      name,
      capacity,
      removed: own(before, name)?.values ?? [],
      added: values,
    });
  return events;
}

/** What the object shows of a match. An ending counts only if the earlier log had decided it. */
function statusEvents(sighting: Sighting, known?: GameServer): Event[] {
  const { key: entity, object } = sighting;
  const { labels, annotations } = syncedFieldsOf(object);
  const why = { reason: "Recovered", message: "its Kubernetes object says that it had ended" };
  const decided = baselineOf(object)?.fingerprint?.state;
  const starting = syncedFieldsOf({ metadata: {}, status: { lists: object.spec?.lists } }).lists;
  const events: Event[] = known ? [{ type: "MetadataChanged", entity, labels, annotations }] : [];
  events.push(...countEvents(sighting, { ...starting, ...known?.lists }));
  if (decided === "Shutdown") events.push({ type: "ShutdownRequested", entity, ...why });
  if (decided === "Unhealthy" || decided === "Error") events.push({ type: "MarkedUnhealthy", entity, ...why });
  return events;
}

/** The result is why the object cannot be taken in. */
export const readoptObject: Rule<Sighting & { owner?: Owner }, string | undefined> = {
  name: "readopt-object",
  version: 1,
  decide(state, sighting, { random }) {
    const { key, object, owner } = sighting;
    if (resourceAt(state, key) || !mayBeLost(state, key)) return nothing;
    const [first, ...others] = applied(state, sighting, random);
    if (typeof first !== "object" || !("uid" in first)) return { events: [], result: [first, ...others].join("; ") };
    const uid = loggedUidOf(object);
    if (first.type === "GameServerSetApplied") {
      // At size 0 it makes no servers while its members are still to come, and it never removes Allocated ones.
      return emit({ ...first, uid, ...(owner && { owner }), spec: { ...first.spec, replicas: 0 } }, observed(sighting));
    }
    if (first.type !== "GameServerApplied") return emit({ ...first, uid }, observed(sighting));
    const { labels, annotations, state: shown } = syncedFieldsOf(object);
    const { data: ports } = z.array(portSchema).safeParse(object.spec?.ports ?? []);
    if (!ports) return { events: [], result: "its ports cannot be read" };
    const found = { key, uid, owner, metadata: { labels, annotations }, spec: first.spec };
    const adoption = adoptionOf(state, { ...found, ...(shown !== "PortAllocation" && { ports }) });
    return emit(...adoption, ...statusEvents(sighting), observed(sighting));
  },
};

/** For a server that the log kept, if its object was written from a record that is lost. */
export const refreshServer: Rule<Sighting> = {
  name: "refresh-server",
  version: 1,
  decide(state, sighting) {
    const { metadata } = sighting.object;
    const server = state.server(sighting.key);
    const baseline = baselineOf(sighting.object);
    if (!server || !isLive(server) || server.uid !== baseline?.uid) return nothing;
    if (baseline.position <= (recoveryOf(state)?.trusted ?? Infinity)) return nothing;
    if (server.object && !isNewer(metadata.resourceVersion, server.object.version)) return nothing;
    return emit(...statusEvents(sighting, server), observed(sighting));
  },
};

/** Gives a set its size back, once its members are in. A fleet that is in the log does that itself. */
export const resizeSet: Rule<Sighting> = {
  name: "resize-readopted-set",
  version: 1,
  decide(state, { key: entity, object }) {
    const set = state.set(entity);
    const to = Number(object.spec?.replicas ?? 0);
    if (set?.object?.version !== object.metadata.resourceVersion || set.spec.replicas !== 0 || to === 0) return nothing;
    return set.owner && state.fleet(set.owner.key)
      ? nothing
      : emit({ type: "GameServerSetScaled", entity, from: 0, to });
  },
};
