// Turns manifests into the candidates of a back-test: each FleetAutoscaler, with a fleet for it to scale.
import { plainPoliciesOf } from "../../../shared/agones/autoscaler-spec.ts";
import { checkManifest, type Manifest } from "../../../shared/agones/check-manifest.ts";
import { API_VERSION } from "../../../shared/agones/manifest-schemas.ts";
import { describeSource } from "../../../shared/agones/metadata.ts";
import type { FleetSpec } from "../../../shared/agones/specs.ts";
import { UserError } from "../../../shared/support/errors.ts";
import { quote } from "../../../shared/support/quote.ts";
import { periodOf, type Requests } from "./demand/demand.ts";

export type AutoscalerManifest = Extract<Manifest, { kind: "FleetAutoscaler" }>;
type FleetManifest = Extract<Manifest, { kind: "Fleet" }>;

export interface Candidate {
  name: string;
  autoscaler: AutoscalerManifest;
  fleet: FleetManifest;
  /** The names of those that its policy reads. A match fills each to its capacity. */
  counters: string[];
  lists: string[];
}

/** A year at Agones's default interval takes about a million. */
const MAX_SYNCS = 5_000_000;

const nameIn = ({ name, generateName }: Manifest): string => name ?? generateName ?? "";

function refusal(autoscaler: AutoscalerManifest, cause: string): UserError {
  const where = autoscaler.source ? `${describeSource(autoscaler.source)}: ` : "";
  return new UserError(`${where}FleetAutoscaler ${nameIn(autoscaler)}: ${cause}`);
}

/** Throws if there is none, or if one would have to ask something outside. */
export function autoscalersIn(manifests: readonly Manifest[]): AutoscalerManifest[] {
  const autoscalers = manifests.filter((manifest) => manifest.kind === "FleetAutoscaler");
  if (autoscalers.length === 0) throw new UserError("-f: there is no FleetAutoscaler to try");
  for (const autoscaler of autoscalers) {
    const external = plainPoliciesOf(autoscaler.spec.policy).find(({ type }) => type === "Webhook" || type === "Wasm");
    if (!external) continue;
    throw refusal(autoscaler, `a back-test calls no webhook or module, so it cannot try a ${external.type} policy`);
  }
  return autoscalers;
}

/** For an autoscaler whose fleet is not given. */
function plainFleetSpec({ counters, lists }: Pick<Candidate, "counters" | "lists">): FleetSpec {
  const holdingOne = (names: string[]) => Object.fromEntries(names.map((name) => [name, { capacity: 1 }]));
  const spec = {
    ports: [{ name: "default", containerPort: 7654 }],
    counters: holdingOne(counters),
    lists: holdingOne(lists),
    template: { spec: { containers: [{ name: "game", image: "game" }] } },
  };
  const fleet = { apiVersion: API_VERSION, kind: "Fleet", metadata: { name: "fleet" }, spec: { template: { spec } } };
  const { manifest, causes } = checkManifest(fleet);
  if (manifest?.kind !== "Fleet") throw new UserError(`no fleet can suit the policy: ${causes[0]?.message}`);
  return manifest.spec;
}

/** A Fleet among the manifests comes before `recordedSpec`, which is that of the fleet whose history is played. */
export function candidatesIn(
  manifests: readonly Manifest[],
  recordedSpec?: FleetSpec,
): { candidates: Candidate[]; notes: string[] } {
  const fleets = manifests.filter((manifest) => manifest.kind === "Fleet");
  const notes = new Set<string>();
  const candidates = autoscalersIn(manifests).map((autoscaler): Candidate => {
    const { namespace } = autoscaler;
    const { fleetName, policy } = autoscaler.spec;
    const policies = plainPoliciesOf(policy);
    const counters = policies.flatMap((each) => (each.type === "Counter" ? each.counter.key : []));
    const lists = policies.flatMap((each) => (each.type === "List" ? each.list.key : []));
    const given = fleets.findLast((fleet) => fleet.namespace === namespace && fleet.name === fleetName)?.spec;
    const known = given ?? recordedSpec;
    for (const key of known ? [] : [...counters, ...lists]) {
      notes.add(`No file has the Fleet ${fleetName}, so each server's ${quote(key)} is given a capacity of 1.`);
    }
    const spec = known ?? plainFleetSpec({ counters, lists });
    // A fleet's own annotations steer rollouts, and a back-test has none.
    const metadata = { labels: {}, annotations: {} };
    const fleet: FleetManifest = { kind: "Fleet", namespace, name: fleetName, metadata, spec };
    return { name: nameIn(autoscaler), autoscaler, fleet, counters, lists };
  });
  return { candidates, notes: [...notes] };
}

export function checkSyncCount({ autoscaler }: Candidate, requests: Requests): void {
  const { firstMs, lastMs } = periodOf(requests);
  const { seconds } = autoscaler.spec.sync.fixedInterval;
  if ((lastMs - firstMs) / (seconds * 1000) <= MAX_SYNCS) return;
  const cause = `a sync every ${seconds} s would take more than the limit of ${MAX_SYNCS} syncs; use a shorter period`;
  throw refusal(autoscaler, cause);
}
