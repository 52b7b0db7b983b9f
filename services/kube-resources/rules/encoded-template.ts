// Agones copies a fleet's template into its set through Go's types, which drop most zeros and respell quantities. It
// still takes the two for equal, and so must a take-over, or an unchanged fleet would be rolled out.
import { areEquivalentTemplates } from "../../../shared/agones/equivalent-templates.ts";
import { amountOf, type Quantities } from "../../../shared/agones/quantities.ts";
import type { GameServerTemplate } from "../../../shared/agones/specs.ts";
import type { GameServerSet } from "../../../shared/domain/entities.ts";
import type { Event, EventOf } from "../../../shared/domain/events.ts";
import { setsByFleet } from "../../../shared/domain/indexes.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { compareText, mapValues, sameValue } from "../../../shared/support/records.ts";

const USERS_MAPS = ["labels", "annotations", "nodeSelector", "matchLabels", "counters", "lists"];
const QUANTITY_MAPS = ["requests", "limits", "overhead"];
const QUANTITIES = ["sizeLimit", "divisor"];

function stripped(template: GameServerTemplate): { template: GameServerTemplate; zeros: Set<string> } {
  const zeros = new Set<string>();
  function strip(value: unknown, path: string): unknown {
    if (Array.isArray(value)) return value.map((item, index) => strip(item, `${path}.${index}`));
    if (typeof value !== "object" || value === null) return value;
    return mapValues(value as Record<string, unknown>, (field, name) => {
      if (USERS_MAPS.includes(name)) return name === "matchLabels" && sameValue(field, {}) ? undefined : field;
      if (QUANTITY_MAPS.includes(name)) return mapValues(field as Quantities, amountOf);
      // Go prints a divisor of 0 where none was written.
      if (QUANTITIES.includes(name)) return amountOf(field as string) || undefined;
      if (field !== false && field !== 0 && field !== "") return strip(field, `${path}.${name}`);
      zeros.add(`${path}.${name}`);
      return undefined;
    });
  }
  return { template: strip(template, "") as GameServerTemplate, zeros };
}

/** Some zeros mean something, and Go keeps those. So it is the set with the most of the fleet's, and no other. */
function encodedFrom(template: GameServerTemplate, sets: GameServerSet[]): GameServerSet | undefined {
  const written = stripped(template);
  return sets
    .map((set) => ({ set, ...stripped(set.spec.template) }))
    .filter(
      (each) =>
        areEquivalentTemplates(each.template, written.template) &&
        [...each.zeros].every((path) => written.zeros.has(path)),
    )
    .sort(
      (a, b) => b.zeros.size - a.zeros.size || a.set.createdMs - b.set.createdMs || compareText(a.set.name, b.set.name),
    )[0]?.set;
}

/** Gives Agones's active set the fleet's own spelling, if ours would not know it. */
export function respelling(state: StateView, { uid, spec: { template } }: EventOf<"FleetApplied">): Event[] {
  const sets = [...state.index(setsByFleet).of(uid).values()];
  const set = sets.some(({ spec }) => areEquivalentTemplates(spec.template, template))
    ? undefined
    : encodedFrom(template, sets);
  if (!set) return [];
  const { key: entity, owner, labels, annotations } = set;
  const { template: _template, ...serverSpec } = set.serverSpec;
  const metadata = { labels, annotations };
  const spec = { ...set.spec, template };
  return [{ type: "GameServerSetApplied", entity, uid: set.uid, owner, metadata, spec, serverSpec }];
}
