// From a request on the wire to the input of the rule.
import { create } from "@bufbuild/protobuf";
import { type Cause, checkMetadata, describeCause, invalid, required } from "../../shared/agones/metadata.ts";
import { checkLabelSelector, OPERATORS } from "../../shared/agones/selectors.ts";
import { MAX_CAUSES } from "../../shared/agones/structure.ts";
import {
  type AllocationRequest,
  type GameServerSelector,
  GameServerSelectorSchema,
} from "../../shared/protos/generated/allocation_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import { mapValues } from "../../shared/support/records.ts";
import { quoted } from "./rules/actions.ts";
import type { AllocationInput, ServerSelector } from "./rules/input.ts";

export const MAX_SELECTORS = 256;
/** In one selector: its labels and expressions together. In a patch: its labels. */
export const MAX_LABELS = 256;
/** Counters or lists, in one selector or among the actions; and priorities. */
export const MAX_NAMES = 256;
/** To add to one list, or to delete from it. */
export const MAX_ACTION_VALUES = 10_000;

// By their numbers on the wire.
const SCHEDULINGS = ["Packed", "Distributed"] as const;
const STATES = ["Ready", "Allocated"] as const;
const PRIORITY_TYPES = ["Counter", "List"] as const;
const ORDERS = ["Ascending", "Descending"] as const;

interface Located {
  path: string;
  selector: GameServerSelector;
}

const isEmpty = (collection: object): boolean => Object.keys(collection).length === 0;

const tooMany = (path: string, count: number, limit: number): Cause[] =>
  count > limit ? [{ path, type: "FieldValueTooMany", message: `has ${count} entries; the limit is ${limit}` }] : [];

const unknownNumber = (path: string, number: number, names: readonly string[]): Cause[] =>
  number in names ? [] : [invalid(path, `${number} is neither ${names.join(" nor ")}`)];

export class InvalidRequestError extends RpcError {
  readonly causes: Cause[];

  constructor(causes: Cause[]) {
    super(Code.Invalid, `GameServerAllocation is invalid: ${causes.map(describeCause).join("; ")}`);
    this.causes = causes;
  }
}

function refuseIfAny(causes: Cause[]): void {
  if (causes.length > 0) throw new InvalidRequestError(causes.slice(0, MAX_CAUSES));
}

const located = (field: string, selectors: GameServerSelector[]): Located[] =>
  selectors.map((selector, index) => ({ path: `${field}[${index}]`, selector }));

/** A bound of 0 does not bind, be it a minimum or a maximum. */
const binding = (bounds: Record<string, bigint>): Record<string, string> =>
  Object.fromEntries(Object.entries(bounds).flatMap(([name, value]) => (value === 0n ? [] : [[name, String(value)]])));

const selectorFor = ({
  matchLabels,
  matchExpressions,
  gameServerState,
  counters,
  lists,
}: GameServerSelector): ServerSelector => ({
  state: STATES[gameServerState] ?? "Ready",
  matchLabels,
  matchExpressions: matchExpressions.map(({ key, operator, values }) => ({
    key,
    operator: OPERATORS[operator] ?? "In",
    values,
  })),
  ...(!isEmpty(counters) && {
    counters: mapValues(counters, ({ minCount, maxCount, minAvailable, maxAvailable }) =>
      binding({ minCount, maxCount, minAvailable, maxAvailable }),
    ),
  }),
  ...(!isEmpty(lists) && {
    lists: mapValues(lists, ({ containsValue, minAvailable, maxAvailable }) => ({
      ...(containsValue !== "" && { containsValue }),
      ...binding({ minAvailable, maxAvailable }),
    })),
  }),
});

const negatives = (path: string, numbers: Record<string, bigint | undefined>): Cause[] =>
  Object.entries(numbers).flatMap(([field, value = 0n]) =>
    value < 0n ? [invalid(`${path}.${field}`, "must not be negative")] : [],
  );

const checkRange = (path: string, what: string, min: bigint, max: bigint): Cause[] => [
  ...negatives(path, { [`min${what}`]: min, [`max${what}`]: max }),
  ...(max > 0n && max < min ? [invalid(`${path}.max${what}`, `is below min${what}`)] : []),
];

function checkEach<T>(path: string, byName: Record<string, T>, check: (item: T, path: string) => Cause[]): Cause[] {
  const entries = Object.entries(byName);
  if (entries.length > MAX_NAMES) return tooMany(path, entries.length, MAX_NAMES);
  return entries.flatMap(([name, item]) => check(item, `${path}[${quoted(name)}]`));
}

const checkSelector = ({ path, selector }: Located): Cause[] => [
  ...tooMany(path, Object.keys(selector.matchLabels).length + selector.matchExpressions.length, MAX_LABELS),
  ...unknownNumber(`${path}.gameServerState`, selector.gameServerState, STATES),
  ...checkLabelSelector(selectorFor(selector), path),
  ...checkEach(`${path}.counters`, selector.counters, (filter, at) => [
    ...checkRange(at, "Count", filter.minCount, filter.maxCount),
    ...checkRange(at, "Available", filter.minAvailable, filter.maxAvailable),
  ]),
  ...checkEach(`${path}.lists`, selector.lists, (filter, at) =>
    checkRange(at, "Available", filter.minAvailable, filter.maxAvailable),
  ),
];

const checkActions = ({ counters, lists }: AllocationRequest): Cause[] => [
  ...checkEach("counters", counters, ({ action, amount, capacity }, path) => [
    ...negatives(path, { amount, capacity }),
    ...((action === undefined) === (amount === undefined) ? [] : [invalid(path, "action and amount go together")]),
  ]),
  ...checkEach("lists", lists, ({ capacity, addValues, deleteValues }, path) => [
    ...negatives(path, { capacity }),
    ...tooMany(`${path}.addValues`, addValues.length, MAX_ACTION_VALUES),
    ...tooMany(`${path}.deleteValues`, deleteValues.length, MAX_ACTION_VALUES),
  ]),
];

const checkPriorities = ({ priorities }: AllocationRequest): Cause[] =>
  priorities.flatMap(({ type, key, order }, index) => [
    ...unknownNumber(`priorities[${index}].type`, type, PRIORITY_TYPES),
    ...unknownNumber(`priorities[${index}].order`, order, ORDERS),
    ...(key ? [] : [required(`priorities[${index}].key`, "is required")]),
  ]);

const actionsFor = ({ counters, lists }: AllocationRequest): Pick<AllocationInput, "counters" | "lists"> => ({
  ...(!isEmpty(counters) && {
    counters: mapValues(counters, ({ action, amount, capacity }) => ({
      ...(action !== undefined && { action, amount: String(amount) }),
      ...(capacity !== undefined && { capacity: String(capacity) }),
    })),
  }),
  ...(!isEmpty(lists) && {
    lists: mapValues(lists, ({ capacity, addValues, deleteValues }) => ({
      ...(capacity !== undefined && { capacity: String(capacity) }),
      ...(addValues.length > 0 && { addValues }),
      ...(deleteValues.length > 0 && { deleteValues }),
    })),
  }),
});

/** Throws an `RpcError` that names each faulty field. */
export function inputFor(request: AllocationRequest): AllocationInput {
  const { gameServerSelectors, preferredGameServerSelectors, requiredGameServerSelector } = request;
  refuseIfAny([
    ...tooMany("gameServerSelectors", gameServerSelectors.length, MAX_SELECTORS),
    ...tooMany("preferredGameServerSelectors", preferredGameServerSelectors.length, MAX_SELECTORS),
    ...tooMany("priorities", request.priorities.length, MAX_NAMES),
  ]);
  const current = located("gameServerSelectors", gameServerSelectors);
  const deprecated = [
    ...located("preferredGameServerSelectors", preferredGameServerSelectors),
    { path: "requiredGameServerSelector", selector: requiredGameServerSelector ?? create(GameServerSelectorSchema) },
  ];
  const patchField = request.metadata ? "metadata" : "metaPatch";
  const { labels = {}, annotations = {} } = request[patchField] ?? {};
  refuseIfAny([
    ...unknownNumber("scheduling", request.scheduling, SCHEDULINGS),
    ...[...current, ...deprecated].flatMap(checkSelector),
    ...tooMany(`${patchField}.labels`, Object.keys(labels).length, MAX_LABELS),
    ...checkMetadata({ labels, annotations }, patchField),
    ...checkPriorities(request),
    ...checkActions(request),
  ]);
  const used = current.length > 0 ? current : deprecated;
  const priorities = request.priorities.map(({ type, key, order }) => ({
    type: PRIORITY_TYPES[type] ?? "Counter",
    key,
    order: ORDERS[order] ?? "Ascending",
  }));
  return {
    namespace: request.namespace,
    selectors: used.map(({ selector }) => selectorFor(selector)),
    scheduling: SCHEDULINGS[request.scheduling] ?? "Packed",
    ...(!isEmpty(labels) && { labels }),
    ...(!isEmpty(annotations) && { annotations }),
    ...(priorities.length > 0 && { priorities }),
    ...actionsFor(request),
  };
}
