// A stretch of history, laid out so that any moment in it can be shown without a fold. It is plain JSON, because a
// post-mortem file carries one.
import type { Address } from "../domain/entities.ts";
import type { MigrationPolicy } from "../domain/migration.ts";
import type {
  EndedMatch,
  FleetPhase,
  NodeRow,
  Paged,
  Period,
  Phase,
  QueryParameters,
  RolloutView,
  ServerRow,
  TimelineMark,
  Uncounted,
} from "./contract.ts";
import type { MissSums, Waiters } from "./demand-tally.ts";

/** Values that hold from a time until the next step. Every list of steps or marks is in order of time. */
export type Step<Rest extends unknown[]> = [timeMs: number, ...Rest];

/** A time during which a server was suspected of having migrated. */
export interface SuspicionPeriod {
  fromMs: number;
  /** Absent while the suspicion is open. */
  toMs?: number;
  deadlines: Step<[deadlineMs: number, kind: string]>[];
}

/** How a match ended. Many matches share one of these, so that each costs little memory. */
export type MatchEnding = Omit<EndedMatch, "startedMs" | "endedMs">;

/** Its time is that of its end. It has labels only if its server's have changed since. */
export type MatchStep = Step<[startedMs: number, ending: MatchEnding, labels?: Record<string, string>]>;

/** One server, from its creation to its deletion. A name that is used again has one of these for each use. */
export interface ServerHistory {
  uid: string;
  name: string;
  namespace: string;
  fleet?: string;
  node?: string;
  /** Its template's revision at its last allocation. */
  revision?: number;
  steps: Step<[phase: Phase, address: string]>[];
  /** The ports, labels and annotations are as they were last seen. */
  ports?: number[];
  labels: Record<string, string>;
  annotations: Record<string, string>;
  /** Those of its matches that have ended. */
  matches?: MatchStep[];
  // Most servers have none of these.
  /** As KEY=VALUE, so that a search finds a server by a match that it once held. */
  formerLabels?: string[];
  /** The idempotency keys of its allocations. */
  keys?: string[];
  suspicions?: SuspicionPeriod[];
  marks?: TimelineMark[];
  ending?: NonNullable<ServerRow["ending"]>;
}

export interface NodeHistory {
  name: string;
  /** The condition is null once the node is gone. */
  steps: Step<[condition: string | null, addresses: Address[], advertised: string]>[];
  marks: TimelineMark[];
}

export interface FleetHistory {
  name: string;
  namespace: string;
  steps: Step<[ready: number, allocated: number, desired: number | null]>[];
  /** Empty if the log has the fleet's servers and not the fleet. */
  phases: Step<[FleetPhase]>[];
  /** Null once the fleet is gone. Every change of phase is here, and a sample of the changes of counts. */
  rollouts: Step<[RolloutView | null]>[];
  /** The requests that it served, and those that found no server, each summed over a short time from the step's. */
  allocations: Step<[count: number]>[];
  misses: Step<[sums: MissSums, waiters: Waiters | undefined]>[];
  marks: TimelineMark[];
}

export interface ConsoleHistory {
  startMs: number;
  endMs: number;
  /** The log has history before `startMs`. */
  older: boolean;
  /** Its oldest part was dropped to keep it within its memory limit. */
  cut: boolean;
  /** It records what Agones did. */
  shadow: boolean;
  uncounted?: Uncounted;
  /** The servers, oldest first. */
  servers: ServerHistory[];
  nodes: NodeHistory[];
  fleets: FleetHistory[];
  policies: Step<[MigrationPolicy]>[];
  brakes: Step<[engaged: boolean]>[];
  /** The marks of the cluster as a whole: changes of the policy and of the brake. */
  marks: TimelineMark[];
  /** Allocation keys that went to another cluster. */
  forwarded: Step<[key: string, cluster: string]>[];
}

export const DEFAULT_SPAN_SECONDS = 3_600;
export const CLUSTER_LANE = "cluster";

export const laneIdOf = ({ namespace, name, uid }: Pick<ServerHistory, "namespace" | "name" | "uid">): string =>
  `gs/${namespace}/${name}/${uid}`;

export const fleetLaneIdOf = ({ namespace, name }: { namespace: string; name: string }): string =>
  `fleet/${namespace}/${name}`;

export const endedMatchOf = ([endedMs, startedMs, ending]: MatchStep): EndedMatch => ({
  startedMs,
  endedMs,
  ...ending,
});

/** The index of the last step at or before a time, or -1. */
export function indexAt(steps: readonly Step<unknown[]>[], timeMs: number): number {
  let low = 0;
  let high = steps.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((steps[middle]?.[0] ?? Infinity) <= timeMs) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export function stepAt<S extends Step<unknown[]>>(steps: readonly S[], timeMs: number): S | undefined {
  const index = indexAt(steps, timeMs);
  return index < 0 ? undefined : steps[index];
}

/** The steps that hold at some time in a period. */
export const stepsIn = <S extends Step<unknown[]>>(steps: readonly S[], { fromMs, toMs }: Period): S[] =>
  steps.slice(Math.max(0, indexAt(steps, fromMs)), indexAt(steps, toMs) + 1);

export const isWithin = ({ fromMs, toMs }: Period, timeMs: number): boolean => fromMs <= timeMs && timeMs <= toMs;

const clamp = (value: number, low: number, high: number): number => Math.min(Math.max(value, low), high);

/** Where a question's period starts, if there is history that old. It stretches to take in the moment asked for. */
export function requestedFromMs(
  { from, to, span = DEFAULT_SPAN_SECONDS, at }: QueryParameters<"frame">,
  nowMs: number,
): number {
  const toMs = Math.min(to ?? nowMs, nowMs);
  const fromMs = from ?? toMs - span * 1000;
  return Math.min(fromMs, at ?? Infinity);
}

/** The period that a question asks for, narrowed to the history that there is. */
export function periodOf({ startMs, endMs }: ConsoleHistory, question: QueryParameters<"frame">): Period {
  const toMs = clamp(question.to ?? endMs, startMs, endMs);
  const fromMs = clamp(requestedFromMs(question, endMs), startMs, toMs);
  return { fromMs, toMs, atMs: clamp(question.at ?? toMs, fromMs, toMs) };
}

/** A page past the end gives the last one, since lists shrink while they are read. */
export function pageOf<Item, Row>(
  all: readonly Item[],
  wanted: number | undefined,
  size: number,
  toRow: (item: Item) => Row,
): Paged<Row> {
  const lastPage = Math.max(0, Math.ceil(all.length / size) - 1);
  const page = clamp(wanted ?? 0, 0, lastPage);
  return { items: all.slice(page * size, (page + 1) * size).map(toRow), page, size, total: all.length };
}

export const phaseAt = (server: ServerHistory, timeMs: number): Phase =>
  stepAt(server.steps, timeMs)?.[1] ?? "NotCreated";

export const fleetPhaseAt = ({ phases }: FleetHistory, timeMs: number): FleetPhase =>
  stepAt(phases, timeMs)?.[1] ?? (phases.length > 0 ? "NotCreated" : "Present");

export function suspicionAt({ suspicions }: ServerHistory, timeMs: number): ServerRow["suspicion"] {
  const suspicion = suspicions?.find(({ fromMs, toMs = Infinity }) => fromMs <= timeMs && timeMs < toMs);
  if (!suspicion) return undefined;
  const step = stepAt(suspicion.deadlines, timeMs);
  if (!step) return undefined;
  const [, deadlineMs, kind] = step;
  return { sinceMs: suspicion.fromMs, deadlineMs, kind };
}

export function serverAt(server: ServerHistory, timeMs: number): ServerRow {
  const { name, namespace, fleet, node, ending, steps } = server;
  let index = indexAt(steps, timeMs);
  const [, phase = "NotCreated", address] = steps[index] ?? [];
  // A change of address is a step too, so the phase may have begun some steps earlier.
  while (steps[index - 1]?.[1] === phase) index--;
  return {
    id: laneIdOf(server),
    name,
    namespace,
    fleet,
    node,
    phase,
    sinceMs: steps[index]?.[0],
    address: address || undefined,
    suspicion: suspicionAt(server, timeMs),
    ending: ending && ending.timeMs <= timeMs ? ending : undefined,
  };
}

export function nodeAt({ name, steps }: NodeHistory, timeMs: number): NodeRow {
  const [, condition, addresses = []] = stepAt(steps, timeMs) ?? [];
  return { name, condition: condition ?? undefined, addresses };
}

const collator = new Intl.Collator("en", { numeric: true });
/** node-2 comes before node-10. */
export const byName = (a: { name: string }, b: { name: string }): number => collator.compare(a.name, b.name);
