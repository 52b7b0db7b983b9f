// Agones copies a fleet's template into its set through Go's types, which drop most zeros and respell quantities. It
// still takes the two for equal, and so must a take-over, or an unchanged fleet would be rolled out.
import { areEquivalentTemplates } from "../../../../shared/agones/equivalent-templates.ts";
import { type Quantities, quantityValue } from "../../../../shared/agones/field-schemas.ts";
import type { GameServerTemplate } from "../../../../shared/agones/specs.ts";
import type { GameServerSet } from "../../../../shared/domain/entities.ts";
import type { Event, EventOf } from "../../../../shared/domain/events.ts";
import { setsByFleet } from "../../../../shared/domain/indexes.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { compareText, mapValues, sameValue } from "../../../../shared/support/records.ts";

const FREE_FORM_MAPS = ["labels", "annotations", "nodeSelector", "matchLabels", "counters", "lists"];
const QUANTITY_MAPS = ["requests", "limits", "overhead"];
const QUANTITIES = ["sizeLimit", "divisor"];

/** Drops zero values and normalizes quantities. `zeros` has the path of each value that was dropped. */
function withoutZeros(template: GameServerTemplate): { template: GameServerTemplate; zeros: Set<string> } {
  const zeros = new Set<string>();
  function strip(value: unknown, path: string): unknown {
    if (Array.isArray(value)) return value.map((item, index) => strip(item, `${path}.${index}`));
    if (typeof value !== "object" || value === null) return value;
    return mapValues(value as Record<string, unknown>, (field, name) => {
      if (FREE_FORM_MAPS.includes(name)) return name === "matchLabels" && sameValue(field, {}) ? undefined : field;
      if (QUANTITY_MAPS.includes(name)) return mapValues(field as Quantities, quantityValue);
      // Go prints a divisor of 0 where none was written.
      if (QUANTITIES.includes(name)) return quantityValue(field as string) || undefined;
      if (field !== false && field !== 0 && field !== "") return strip(field, `${path}.${name}`);
      zeros.add(`${path}.${name}`);
      return undefined;
    });
  }
  return { template: strip(template, "") as GameServerTemplate, zeros };
}

/**
 * Finds the set that Agones made from this template. Some zeros mean something, and Go keeps those. So it is the set
 * that has the most of the template's zeros, and no zero that the template lacks.
 */
function setEncodedFrom(template: GameServerTemplate, sets: GameServerSet[]): GameServerSet | undefined {
  const written = withoutZeros(template);
  const candidates = sets
    .map((set) => ({ set, ...withoutZeros(set.spec.template) }))
    .filter((candidate) => areEquivalentTemplates(candidate.template, written.template))
    .filter((candidate) => [...candidate.zeros].every((path) => written.zeros.has(path)));
  candidates.sort(
    (a, b) => b.zeros.size - a.zeros.size || a.set.createdMs - b.set.createdMs || compareText(a.set.name, b.set.name),
  );
  return candidates[0]?.set;
}

/** Gives Agones's active set the fleet's own spelling of the template, if the fleet would not recognize it. */
export function respellActiveSet(state: StateView, { uid, spec: { template } }: EventOf<"FleetApplied">): Event[] {
  const sets = [...state.index(setsByFleet).of(uid).values()];
  if (sets.some(({ spec }) => areEquivalentTemplates(spec.template, template))) return [];
  const set = setEncodedFrom(template, sets);
  if (!set) return [];
  const { key: entity, owner, labels, annotations } = set;
  const { template: _template, ...serverSpec } = set.serverSpec;
  const metadata = { labels, annotations };
  const spec = { ...set.spec, template };
  return [{ type: "GameServerSetApplied", entity, uid: set.uid, owner, metadata, spec, serverSpec }];
}
