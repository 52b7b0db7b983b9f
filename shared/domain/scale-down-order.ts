import type { GameServerSetSpec } from "../agones/specs.ts";
import { compareText } from "../support/records.ts";
import type { GameServer } from "./entities.ts";
import { isBeforeReady } from "./game-server.ts";
import { nodeLoads } from "./indexes.ts";
import { compareByPriorities } from "./priorities.ts";
import type { StateView } from "./state.ts";

/** Sorts servers in the order in which to remove them. Packed scheduling empties the least used nodes first. */
export function inScaleDownOrder(
  state: StateView,
  servers: Iterable<GameServer>,
  { scheduling, priorities }: Pick<GameServerSetSpec, "scheduling" | "priorities">,
): GameServer[] {
  if (scheduling !== "Packed") {
    return [...servers].sort(
      (a, b) => compareByPriorities(a, b, priorities) || a.createdMs - b.createdMs || compareText(a.name, b.name),
    );
  }
  const loads = state.index(nodeLoads);
  const ranked = [...servers].map((server) => {
    const name = server.placement?.nodeName ?? "";
    const { ready, allocated } = loads.of(name);
    const load = state.nodeNamed(name) ? ready + allocated : 0;
    // Nodes without any load are not told apart.
    return { server, load, node: load > 0 ? name : "" };
  });
  ranked.sort(
    (a, b) =>
      a.load - b.load ||
      compareText(a.node, b.node) ||
      Number(isBeforeReady(b.server)) - Number(isBeforeReady(a.server)) ||
      compareByPriorities(a.server, b.server, priorities) ||
      compareText(a.server.name, b.server.name),
  );
  return ranked.map(({ server }) => server);
}
