// Which fleet a request is for. Selectors choose servers, so this asks whose new server the request would accept.
import { DEFAULT_CAPACITY, withDefaults } from "../../../shared/agones/defaults.ts";
import { FLEET_LABEL, PLAYERS_COUNTER, SDK_KEY_PREFIX, SET_LABEL } from "../../../shared/agones/names.ts";
import { countsPlayers } from "../../../shared/agones/probe-annotations.ts";
import { matchesLabels } from "../../../shared/agones/selectors.ts";
import type { GameServerTemplate } from "../../../shared/agones/specs.ts";
import { activeAutoscaler } from "../../../shared/domain/autoscalers.ts";
import { rounded } from "../../../shared/domain/demand.ts";
import { type Fleet, type GameServer, oldestFirst } from "../../../shared/domain/entities.ts";
import { newResource } from "../../../shared/domain/evolve/resource.ts";
import { newServer } from "../../../shared/domain/evolve/server.ts";
import { fleetOf } from "../../../shared/domain/game-server.ts";
import { groupedBy } from "../../../shared/domain/indexes.ts";
import { type EntityKey, fleetKey, serverKey } from "../../../shared/domain/keys.ts";
import { splitOf } from "../../../shared/domain/rollout.ts";
import { freeCapacity } from "../../../shared/domain/server-order.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { getOwn } from "../../../shared/support/records.ts";
import { actionFilters, selectorFilters } from "./filters.ts";
import type { AllocationInput, ServerSelector } from "./input.ts";
import { StepBudget, unlessExhausted } from "./step-budget.ts";

/** Enough for a plain request in a namespace of several thousand fleets. */
const MAX_STEPS = 50_000;
const SMALLEST_SHARE = 0.001;

export interface WantedFleet {
  fleet: EntityKey;
  /** The part of a new server that the request needs. It is absent if a new server would not suit the request. */
  share?: number;
}

const fleetsByNamespace = groupedBy("fleet", (fleet) => (fleet.deletionMs === undefined ? fleet.namespace : undefined));

const samples = new WeakMap<GameServerTemplate, GameServer>();

/** A server as the fleet would make it from this template. */
function sampleOf(fleet: Fleet, template: GameServerTemplate): GameServer {
  const cached = samples.get(template);
  if (cached && fleetOf(cached) === fleet.key) return cached;
  const { labels, annotations } = template.metadata;
  const metadata = { labels: { ...labels, [FLEET_LABEL]: fleet.name }, annotations };
  const resource = newResource(serverKey(fleet.namespace, fleet.name), "", metadata, { position: 0, timeMs: 0 });
  const sample = newServer(resource, withDefaults(template.spec));
  // Its probe will give it this counter, whatever the template declares.
  if (countsPlayers(annotations)) {
    sample.counters = { [PLAYERS_COUNTER]: { count: "0", capacity: String(DEFAULT_CAPACITY) }, ...sample.counters };
  }
  samples.set(template, sample);
  return sample;
}

function samplesOf(fleet: Fleet): GameServer[] {
  const split = splitOf(fleet);
  const current = split?.percent === 0 ? [] : [fleet.spec.template];
  return [...current, ...(split ? [split.stable.template] : [])].map((template) => sampleOf(fleet, template));
}

/** A template cannot show the labels that a game sets through the SDK, or the name of its set. */
function withTemplateLabelsOnly(selector: ServerSelector): ServerSelector {
  const isKnown = (key: string) => !key.startsWith(SDK_KEY_PREFIX) && key !== SET_LABEL;
  return {
    ...selector,
    matchLabels: Object.fromEntries(Object.entries(selector.matchLabels).filter(([key]) => isKnown(key))),
    matchExpressions: selector.matchExpressions.filter(({ key }) => isKnown(key)),
  };
}

function namedFleet(state: StateView, namespace: string, { matchLabels }: ServerSelector): Fleet | undefined {
  const name = getOwn(matchLabels, FLEET_LABEL);
  return name ? state.fleet(fleetKey(namespace, name)) : undefined;
}

/** Requests share a server only if they also accept an Allocated one. Their actions then say how many fit. */
function shareOf(sample: GameServer, { selectors, counters = {}, lists = {} }: AllocationInput): number {
  if (!selectors.some(({ state }) => state === "Allocated")) return 1;
  const amounts = [
    ...Object.entries(counters).map(([key, { action, amount = "0" }]) => ({
      free: freeCapacity(sample, { type: "Counter", key }),
      taken: action === "Increment" ? BigInt(amount) : 0n,
    })),
    ...Object.entries(lists).map(([key, { addValues = [] }]) => ({
      free: freeCapacity(sample, { type: "List", key }),
      taken: BigInt(addValues.length),
    })),
  ];
  const fits = amounts.flatMap(({ free, taken }) => (free && taken > 0n ? [Number(free / taken)] : []));
  if (fits.length === 0) return 1;
  // Rounding down keeps the shares of a full server from adding up to more than 1.
  const share = 1 / Math.max(1, Math.min(...fits));
  return Math.max(SMALLEST_SHARE, rounded(Math.floor(share * 1e6) / 1e6));
}

function canGrow(state: StateView, fleet: Fleet): boolean {
  const autoscaler = activeAutoscaler(state, fleet.key);
  return autoscaler !== undefined && !autoscaler.status?.scalingLimited;
}

function fleetForSelector(
  state: StateView,
  input: AllocationInput,
  selector: ServerSelector,
  budget: StepBudget,
): Required<WantedFleet> | undefined {
  const filters = [...selectorFilters(withTemplateLabelsOnly(selector), budget), ...actionFilters(input, budget)];
  const named = namedFleet(state, input.namespace, selector);
  const matches: { fleet: Fleet; sample: GameServer }[] = [];
  for (const fleet of named ? [named] : state.index(fleetsByNamespace).of(input.namespace).values()) {
    budget.spend(filters.length);
    const sample = samplesOf(fleet).find((each) => filters.every(({ passes }) => passes(each)));
    if (sample) matches.push({ fleet, sample });
  }
  matches.sort((a, b) => oldestFirst(a.fleet, b.fleet));
  const chosen = matches.find(({ fleet }) => canGrow(state, fleet)) ?? matches[0];
  return chosen && { fleet: chosen.fleet.key, share: shareOf(chosen.sample, input) };
}

/** The first selector that a fleet's new server would match decides. Of several fleets, the oldest that can grow wins. */
function firstSuitableFleet(state: StateView, input: AllocationInput, selectors: readonly ServerSelector[]) {
  const budget = new StepBudget(MAX_STEPS);
  return unlessExhausted(() => {
    for (const selector of selectors) {
      const found = selector.state === "Ready" && fleetForSelector(state, input, selector, budget);
      if (found) return found;
    }
    return undefined;
  }, undefined);
}

/** The fleet that a request which found no server counts for. If none suits it, that is the first one it names. */
export function wantedFleetOf(state: StateView, input: AllocationInput): WantedFleet | undefined {
  const suitable = firstSuitableFleet(state, input, input.selectors);
  if (suitable) return suitable;
  const named = input.selectors.map((selector) => namedFleet(state, input.namespace, selector)).find(Boolean);
  return named && { fleet: named.key };
}

/** The fleet that a request would rather have had a Ready server of. `server` is the one it got, as it was before. */
export function preferredFleetOf(state: StateView, input: AllocationInput, server: GameServer): EntityKey | undefined {
  // This is hot, and most requests have one selector.
  if (input.selectors.length === 1 || server.state !== "Ready") return undefined;
  const used = input.selectors.findIndex((each) => each.state === "Ready" && matchesLabels(each, server.labels));
  const preferred = firstSuitableFleet(state, input, input.selectors.slice(0, Math.max(0, used)))?.fleet;
  return preferred === fleetOf(server) ? undefined : preferred;
}
