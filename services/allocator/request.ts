// Validates a request as it comes on the wire, and turns it into the input of the allocation rule.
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
/** Limits the labels and expressions of one selector together, and also the labels of the metadata patch. */
export const MAX_LABELS = 256;
/** Limits the counters or lists that one selector or the actions name, and also the priorities. */
const MAX_NAMES = 256;
/** Limits the values that are added to one list, and those that are deleted from it. */
const MAX_ACTION_VALUES = 10_000;

// Each value's index is its number on the wire.
const SCHEDULINGS = ["Packed", "Distributed"] as const;
const STATES = ["Ready", "Allocated"] as const;
const PRIORITY_TYPES = ["Counter", "List"] as const;
const PRIORITY_ORDERS = ["Ascending", "Descending"] as const;

interface SelectorAtPath {
  path: string;
  selector: GameServerSelector;
}

const isEmpty = (collection: object): boolean => Object.keys(collection).length === 0;

function checkCount(path: string, count: number, limit: number): Cause[] {
  if (count <= limit) return [];
  return [{ path, type: "FieldValueTooMany", message: `has ${count} entries; the limit is ${limit}` }];
}

const checkEnum = (path: string, number: number, names: readonly string[]): Cause[] =>
  number in names ? [] : [invalid(path, `${number} is neither ${names.join(" nor ")}`)];

export class InvalidRequestError extends RpcError {
  readonly causes: Cause[];

  constructor(causes: Cause[]) {
    super(Code.Invalid, `GameServerAllocation is invalid: ${causes.map(describeCause).join("; ")}`);
    this.causes = causes;
  }
}

function throwIfInvalid(causes: Cause[]): void {
  if (causes.length > 0) throw new InvalidRequestError(causes.slice(0, MAX_CAUSES));
}

const withPaths = (field: string, selectors: GameServerSelector[]): SelectorAtPath[] =>
  selectors.map((selector, index) => ({ path: `${field}[${index}]`, selector }));

/** On the wire, a minimum or maximum of 0 means that there is none. */
function nonZeroBounds(bounds: Record<string, bigint>): Record<string, string> {
  const nonZero = Object.entries(bounds).filter(([, value]) => value !== 0n);
  return Object.fromEntries(nonZero.map(([name, value]) => [name, String(value)]));
}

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
      nonZeroBounds({ minCount, maxCount, minAvailable, maxAvailable }),
    ),
  }),
  ...(!isEmpty(lists) && {
    lists: mapValues(lists, ({ containsValue, minAvailable, maxAvailable }) => ({
      ...(containsValue !== "" && { containsValue }),
      ...nonZeroBounds({ minAvailable, maxAvailable }),
    })),
  }),
});

const checkNotNegative = (path: string, numbers: Record<string, bigint | undefined>): Cause[] =>
  Object.entries(numbers).flatMap(([field, value = 0n]) =>
    value < 0n ? [invalid(`${path}.${field}`, "must not be negative")] : [],
  );

const checkRange = (path: string, what: string, min: bigint, max: bigint): Cause[] => [
  ...checkNotNegative(path, { [`min${what}`]: min, [`max${what}`]: max }),
  ...(max > 0n && max < min ? [invalid(`${path}.max${what}`, `is below min${what}`)] : []),
];

function checkEach<T>(path: string, byName: Record<string, T>, check: (item: T, path: string) => Cause[]): Cause[] {
  const entries = Object.entries(byName);
  if (entries.length > MAX_NAMES) return checkCount(path, entries.length, MAX_NAMES);
  return entries.flatMap(([name, item]) => check(item, `${path}[${quoted(name)}]`));
}

const checkSelector = ({ path, selector }: SelectorAtPath): Cause[] => [
  ...checkCount(path, Object.keys(selector.matchLabels).length + selector.matchExpressions.length, MAX_LABELS),
  ...checkEnum(`${path}.gameServerState`, selector.gameServerState, STATES),
  ...checkLabelSelector(selectorFor(selector), path),
  ...checkEach(`${path}.counters`, selector.counters, (filter, at) => [
    ...checkRange(at, "Count", filter.minCount, filter.maxCount),
    ...checkRange(at, "Available", filter.minAvailable, filter.maxAvailable),
  ]),
  ...checkEach(`${path}.lists`, selector.lists, (filter, at) =>
    checkRange(at, "Available", filter.minAvailable, filter.maxAvailable),
  ),
];

function checkActionHasAmount(path: string, action: string | undefined, amount: bigint | undefined): Cause[] {
  const hasAction = action !== undefined;
  const hasAmount = amount !== undefined;
  return hasAction === hasAmount ? [] : [invalid(path, "action and amount go together")];
}

const checkActions = ({ counters, lists }: AllocationRequest): Cause[] => [
  ...checkEach("counters", counters, ({ action, amount, capacity }, path) => [
    ...checkNotNegative(path, { amount, capacity }),
    ...checkActionHasAmount(path, action, amount),
  ]),
  ...checkEach("lists", lists, ({ capacity, addValues, deleteValues }, path) => [
    ...checkNotNegative(path, { capacity }),
    ...checkCount(`${path}.addValues`, addValues.length, MAX_ACTION_VALUES),
    ...checkCount(`${path}.deleteValues`, deleteValues.length, MAX_ACTION_VALUES),
  ]),
];

const checkPriorities = ({ priorities }: AllocationRequest): Cause[] =>
  priorities.flatMap(({ type, key, order }, index) => [
    ...checkEnum(`priorities[${index}].type`, type, PRIORITY_TYPES),
    ...checkEnum(`priorities[${index}].order`, order, PRIORITY_ORDERS),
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
  // The counts come first, so that an oversized request is refused before each of its entries is checked.
  throwIfInvalid([
    ...checkCount("gameServerSelectors", gameServerSelectors.length, MAX_SELECTORS),
    ...checkCount("preferredGameServerSelectors", preferredGameServerSelectors.length, MAX_SELECTORS),
    ...checkCount("priorities", request.priorities.length, MAX_NAMES),
  ]);
  const current = withPaths("gameServerSelectors", gameServerSelectors);
  const deprecated = withPaths("preferredGameServerSelectors", preferredGameServerSelectors);
  // The default is left out where it plays no part, since checking it costs as much as checking a real selector.
  if (requiredGameServerSelector || current.length === 0) {
    const selector = requiredGameServerSelector ?? create(GameServerSelectorSchema);
    deprecated.push({ path: "requiredGameServerSelector", selector });
  }
  const patchField = request.metadata ? "metadata" : "metaPatch";
  const { labels = {}, annotations = {} } = request[patchField] ?? {};
  throwIfInvalid([
    ...checkEnum("scheduling", request.scheduling, SCHEDULINGS),
    ...[...current, ...deprecated].flatMap(checkSelector),
    ...checkCount(`${patchField}.labels`, Object.keys(labels).length, MAX_LABELS),
    ...checkMetadata({ labels, annotations }, patchField),
    ...checkPriorities(request),
    ...checkActions(request),
  ]);
  const effective = current.length > 0 ? current : deprecated;
  const priorities = request.priorities.map(({ type, key, order }) => ({
    type: PRIORITY_TYPES[type] ?? "Counter",
    key,
    order: PRIORITY_ORDERS[order] ?? "Ascending",
  }));
  return {
    namespace: request.namespace,
    selectors: effective.map(({ selector }) => selectorFor(selector)),
    scheduling: SCHEDULINGS[request.scheduling] ?? "Packed",
    ...(!isEmpty(labels) && { labels }),
    ...(!isEmpty(annotations) && { annotations }),
    ...(priorities.length > 0 && { priorities }),
    ...actionsFor(request),
  };
}
