// The fold of allocation policies and idempotency keys.
import type { AllocatedServer, AllocationKey, AllocationPolicy, GameServer } from "../entities.ts";
import type { AllocationEvent } from "../events.ts";
import type { StateView } from "../state.ts";
import { type LogPoint, newResource, setManifest, update } from "./resource.ts";

type PolicyEvent = Extract<AllocationEvent, { type: `AllocationPolicy${string}` }>;
type KeyEvent = Exclude<AllocationEvent, PolicyEvent>;

export const isAllocationPolicyEvent = (event: AllocationEvent): event is PolicyEvent =>
  event.type.startsWith("AllocationPolicy");

export function evolveAllocationPolicy(
  policy: AllocationPolicy | undefined,
  event: PolicyEvent,
  at: LogPoint,
): AllocationPolicy | undefined {
  if (event.type === "AllocationPolicyApplied" && policy?.uid !== event.uid) {
    return { ...newResource(event.entity, event.uid, event.metadata, at), spec: event.spec };
  }
  if (!policy || event.type === "AllocationPolicyDeleted") return undefined;
  return update(policy, at, (draft) => {
    switch (event.type) {
      case "AllocationPolicyApplied":
        setManifest(draft, event);
        break;
      case "AllocationPolicyDeletionRequested":
        draft.deletionMs ??= at.timeMs;
        break;
      default:
        event satisfies never;
    }
  });
}

/** The result shares its parts with the server, so remembering a reply costs little memory. */
function allocatedServerOf(server: GameServer): AllocatedServer {
  const { name, labels, annotations, placement, ports, counters, lists, pod } = server;
  return {
    name,
    labels,
    annotations,
    ...(placement && { placement }),
    ...(ports && { ports }),
    ...(counters && { counters }),
    ...(lists && { lists }),
    ...(pod && { pod: { ips: pod.ips } }),
  };
}

/** Each event replaces the key's entity whole, so there is no earlier value to update. */
export function evolveAllocationKey(state: StateView, event: KeyEvent, at: LogPoint): AllocationKey | undefined {
  if (event.type === "AllocationKeyReleased") return undefined;
  const usedKey = { key: event.entity, position: at.position, request: event.request, expiresMs: event.expiresMs };
  switch (event.type) {
    case "AllocationKeyAnswered": {
      const server = state.server(event.server);
      return server && { ...usedKey, handout: allocatedServerOf(server) };
    }
    case "AllocationKeyForwarded":
      return { ...usedKey, forwardedTo: event.cluster };
    case "AllocationKeyAnsweredRemotely":
      return { ...usedKey, reply: event.reply };
  }
}
