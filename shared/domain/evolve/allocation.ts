import type { AllocatedServer, Entity, GameServer } from "../entities.ts";
import type { AllocationEvent } from "../events.ts";
import type { StateView } from "../state.ts";
import { deleting, type LogPoint, newResource, withSpec } from "./moment.ts";

/** It shares its parts with the server, so remembering an answer costs little. */
export const allocatedServerOf = ({
  name,
  labels,
  annotations,
  placement,
  ports,
  counters,
  lists,
  pod,
}: GameServer): AllocatedServer => ({
  name,
  labels,
  annotations,
  ...(placement && { placement }),
  ...(ports && { ports }),
  ...(counters && { counters }),
  ...(lists && { lists }),
  ...(pod && { pod: { ips: pod.ips } }),
});

export function evolveAllocation(state: StateView, event: AllocationEvent, at: LogPoint): Entity | undefined {
  const key = event.entity;
  const policy = state.get("gsap", key);
  const used = ({ request, expiresMs }: { request: string; expiresMs: number }) => ({
    key,
    position: at.position,
    request,
    expiresMs,
  });
  switch (event.type) {
    case "AllocationPolicyApplied":
      if (policy?.uid === event.uid) return withSpec(policy, event.spec, at, event.metadata);
      return { ...newResource(key, event.uid, event.metadata, at), spec: event.spec };
    case "AllocationPolicyDeletionRequested":
      return policy && deleting(policy, at);
    case "AllocationKeyAnswered": {
      const server = state.server(event.server);
      return server && { ...used(event), handout: allocatedServerOf(server) };
    }
    case "AllocationKeyForwarded":
      return { ...used(event), forwardedTo: event.cluster };
    case "AllocationKeyAnsweredRemotely":
      return { ...used(event), reply: event.reply };
    case "AllocationPolicyDeleted":
    case "AllocationKeyReleased":
      return undefined;
  }
}
