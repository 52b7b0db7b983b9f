import { LAST_ALLOCATED_ANNOTATION } from "../../../shared/agones/names.ts";
import type { AllocatedServer, GameServer } from "../../../shared/domain/entities.ts";
import { serverKey } from "../../../shared/domain/keys.ts";
import type { StateView } from "../../../shared/domain/state.ts";

/** A request is served in its own namespace, or in one that a policy of that namespace names. */
function serversNamed(state: StateView, namespace: string, name: string): GameServer[] {
  const policies = [...state.all("gsap")].filter((policy) => policy.namespace === namespace);
  const namespaces = [namespace, ...policies.flatMap(({ spec }) => spec.connectionInfo?.namespace ?? [])];
  return namespaces.flatMap((each) => state.server(serverKey(each, name)) ?? []);
}

/** Why the match that began with this handout is over, if it is. `namespace` is the request's. */
export function whyMatchEnded(state: StateView, namespace: string, handout: AllocatedServer): string | undefined {
  const allocatedMs = Date.parse(handout.annotations[LAST_ALLOCATED_ANNOTATION] ?? "");
  const server = serversNamed(state, namespace, handout.name).find(({ createdMs }) => !(createdMs > allocatedMs));
  if (!server) return "the server is gone";
  if (server.state !== "Allocated") return `the server is ${server.state}`;
  if (server.deletionMs !== undefined) return "the server is being deleted";
  if (server.pod?.exit) return "the game has exited";
  return server.stateSinceMs > allocatedMs ? "the server has gone on to another match" : undefined;
}
