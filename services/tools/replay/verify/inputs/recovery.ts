// What was found after a recovery or in a take-over.

import type { KubeObject } from "../../../../../shared/agones/kube-objects.ts";
import type { FoundServer } from "../../../../../shared/domain/recovery.ts";
import type { Takeover } from "../../../../../shared/domain/takeover.ts";
import type { Sighting } from "../../../../kube-resources/rules/import.ts";
import { findEvent, type Rebuild, requireEvent } from "./rebuild.ts";

export const recovery: Rebuild<{ replaces: string[]; trusted: number; cause: string }> = (commit) =>
  requireEvent(commit, "PolicySet").settings as ReturnType<typeof recovery>;

export const takeoverEnd: Rebuild<Omit<Takeover, "phase">> = (commit) => {
  const { leftAlone, heldPorts } = requireEvent(commit, "PolicySet").settings as Takeover;
  return { leftAlone, heldPorts };
};

export const foundServer: Rebuild<FoundServer> = (commit, state) => {
  const ports = findEvent(commit, "PortsAssigned")?.ports;
  const member = findEvent(commit, "GameServerCreated");
  if (!member) {
    const { entity: key, uid, metadata, spec } = requireEvent(commit, "GameServerApplied");
    return { key, uid, metadata, spec, ports };
  }
  const set = state.set(member.set);
  if (!set) throw new Error(`there is no ${member.set}`);
  const { labels, annotations } = requireEvent(commit, "MetadataChanged");
  const metadata = { labels, annotations } as FoundServer["metadata"];
  const owner = { key: set.key, uid: set.uid };
  return { key: member.entity, uid: member.uid, owner, metadata, spec: set.serverSpec, ports };
};

/** Only as much of the set's object as the rule reads. */
export const readoptedSet: Rebuild<Sighting> = (commit, state) => {
  const { entity: key, to } = requireEvent(commit, "GameServerSetScaled");
  const link = state.set(key)?.object;
  if (!link) throw new Error(`${key} has no Kubernetes object`);
  const metadata = { resourceVersion: link.version } as KubeObject["metadata"];
  return { key, object: { metadata, spec: { replicas: to } } };
};
