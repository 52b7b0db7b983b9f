import { quote } from "../support/quote.ts";
import { closest } from "../support/suggest.ts";
import { fleetKey } from "./keys.ts";
import type { StateView } from "./state.ts";

/** Says that a fleet does not exist, and which may have been meant. Undefined if the fleet exists. */
export function missingFleet(state: StateView, namespace: string, name: string): string | undefined {
  if (state.fleet(fleetKey(namespace, name))) return undefined;
  return describeMissingFleet([...state.all("fleet")], namespace, name);
}

export function describeMissingFleet(fleets: { namespace: string; name: string }[], namespace: string, name: string) {
  const missing = `there is no fleet ${quote(name)} in namespace ${quote(namespace)}`;
  const neighbours = fleets.filter((fleet) => fleet.namespace === namespace).map((fleet) => fleet.name);
  const guess = closest(name, neighbours);
  if (guess) return `${missing}; did you mean "${guess}"?`;
  const elsewhere = fleets.find((fleet) => fleet.name === name);
  return elsewhere ? `${missing}; namespace "${elsewhere.namespace}" has one` : missing;
}
