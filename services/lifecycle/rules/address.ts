import { bestAddress } from "../../../shared/domain/addresses.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { devAddress } from "../../../shared/domain/game-server.ts";
import { type Decision, emit, nothing } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";

function placeDevServer(server: GameServer, address: string): Decision<undefined> {
  const entity = server.key;
  const advertised = { type: "InternalIP", address };
  return emit({ type: "AddressAssigned", entity, nodeName: address, advertised, addresses: [advertised] });
}

/** Gives the address as soon as the pod has a node, whatever the game has called meanwhile, and without a Pod IP. */
export function assignAddress(state: StateView, server: GameServer): Decision<undefined> {
  const dev = devAddress(server);
  if (dev !== undefined && !server.pod) return placeDevServer(server, dev);
  const node = server.pod?.nodeName === undefined ? undefined : state.nodeNamed(server.pod.nodeName);
  const advertised = node && bestAddress(node.addresses);
  if (!node || !advertised) return nothing;
  const { name: nodeName, uid: nodeUid, addresses } = node;
  return {
    ...emit({ type: "AddressAssigned", entity: server.key, nodeName, nodeUid, advertised, addresses }),
    dependsOn: [node.key],
  };
}
