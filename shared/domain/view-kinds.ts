// The kinds of resource that users can ask for, their spellings, and what to say when one is not found.
import { UserError } from "../support/errors.ts";
import { quote } from "../support/quote.ts";
import { closestMatch } from "../support/suggest.ts";
import { fleetKey } from "./keys.ts";
import type { StateView } from "./state.ts";

const agonesKind = (kind: string, ...short: string[]) => {
  const singular = kind.toLowerCase();
  return { kind, singular, plural: `${singular}s`, short, qualified: `${singular}.agones.dev`, namespaced: true };
};

/** What users can ask for, by the first part of its entities' keys. */
export const VIEW_KINDS = {
  gs: agonesKind("GameServer", "gs"),
  gss: agonesKind("GameServerSet", "gss", "gsset"),
  fleet: agonesKind("Fleet", "flt"),
  fas: { ...agonesKind("FleetAutoscaler", "fas"), qualified: "fleetautoscaler.autoscaling.agones.dev" },
  gsap: {
    ...agonesKind("GameServerAllocationPolicy", "gsap"),
    plural: "gameserverallocationpolicies",
    qualified: "gameserverallocationpolicy.multicluster.agones.dev",
  },
  node: { kind: "Node", singular: "node", plural: "nodes", short: ["no"], qualified: "node", namespaced: false },
};
export type ViewKind = keyof typeof VIEW_KINDS;

/** Takes every spelling that kubectl takes. */
export function kindNamed(text: string): ViewKind {
  const word = text.toLowerCase().replace(/(\.v1)?(\.multicluster|\.autoscaling)?\.agones\.dev$/, "");
  for (const [key, { singular, plural, short }] of Object.entries(VIEW_KINDS)) {
    if ([singular, plural, ...short].includes(word)) return key as ViewKind;
  }
  throw new UserError(`there is no kind ${JSON.stringify(text)}; choose from ${Object.keys(VIEW_KINDS).join(", ")}`);
}

export interface ResourceTarget {
  kind: ViewKind;
  namespace: string;
  name: string;
}

export const keyOfTarget = ({ kind, namespace, name }: ResourceTarget): string =>
  VIEW_KINDS[kind].namespaced ? `${kind}/${namespace}/${name}` : `${kind}/${name}`;

export function notFoundMessage({ kind, namespace, name }: ResourceTarget): string {
  const { kind: word, namespaced } = VIEW_KINDS[kind];
  const where = namespaced ? ` in namespace "${namespace}"` : "";
  return `${word} ${JSON.stringify(name)} not found${where}`;
}

export const listOf = <Item>(items: Item[]) => ({
  apiVersion: "v1",
  kind: "List",
  metadata: { resourceVersion: "" },
  items,
});

/** Says that a fleet does not exist, and which may have been meant. Undefined if the fleet exists. */
export function missingFleetMessage(state: StateView, namespace: string, name: string): string | undefined {
  if (state.fleet(fleetKey(namespace, name))) return undefined;
  return describeMissingFleet([...state.all("fleet")], namespace, name);
}

export function describeMissingFleet(fleets: { namespace: string; name: string }[], namespace: string, name: string) {
  const missing = `there is no fleet ${quote(name)} in namespace ${quote(namespace)}`;
  const neighbours = fleets.filter((fleet) => fleet.namespace === namespace).map((fleet) => fleet.name);
  const guess = closestMatch(name, neighbours);
  if (guess) return `${missing}; did you mean "${guess}"?`;
  const elsewhere = fleets.find((fleet) => fleet.name === name);
  return elsewhere ? `${missing}; namespace "${elsewhere.namespace}" has one` : missing;
}
