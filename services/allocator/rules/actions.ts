// What a request's counter and list actions do to one server.
import { MAX_LIST_CAPACITY } from "../../../shared/agones/manifest-schemas.ts";
import type { Priority } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { compareText, getOwn } from "../../../shared/support/records.ts";
import type { AllocationInput, CounterAction, ListAction } from "./input.ts";

const MAX_QUOTED_LENGTH = 64;
const STEPS_PER_ACTION = 20;

interface SkippedAction {
  kind: Priority["type"];
  /** This text is public, so it holds no list value. */
  message: string;
}

interface ActionEffect {
  events: Event[];
  /** The actions, or parts of them, that could not be carried out. */
  skipped: SkippedAction[];
  /** Whether an action did less than was asked, or cut off something that the server had. */
  clipped: boolean;
}

/** Makes a name from a request fit for a message: short, printable ASCII, in quotes. */
export function quoted(name: string): string {
  const printable = name.slice(0, MAX_QUOTED_LENGTH).replace(/[^ -~]/g, "?");
  const ellipsis = name.length > MAX_QUOTED_LENGTH ? "..." : "";
  return `"${printable}${ellipsis}"`;
}

export const entriesByName = <T>(record: Record<string, T> = {}): [string, T][] =>
  Object.entries(record).sort(([a], [b]) => compareText(a, b));

const skippedAction = (kind: Priority["type"], name: string, reason: string): SkippedAction => ({
  kind,
  message: `${kind.toLowerCase()} ${quoted(name)}: ${reason}`,
});

const effectOnMissing = (kind: Priority["type"], name: string): ActionEffect => ({
  events: [],
  skipped: [skippedAction(kind, name, "the server has none of that name")],
  clipped: false,
});

/** Sets the capacity first, and then changes the count. */
function effectOnCounter(server: GameServer, name: string, requested: CounterAction): ActionEffect {
  const counter = getOwn(server.counters, name);
  if (!counter) return effectOnMissing("Counter", name);
  const effect: ActionEffect = { events: [], skipped: [], clipped: false };
  const capacity = BigInt(requested.capacity ?? counter.capacity);
  const clip = (value: bigint): bigint => {
    if (value >= 0n && value <= capacity) return value;
    effect.clipped = true;
    return value < 0n ? 0n : capacity;
  };

  let count = clip(BigInt(counter.count));
  if (requested.action === "Increment") {
    count = clip(count + BigInt(requested.amount ?? 0));
  } else if (requested.action === "Decrement") {
    count = clip(count - BigInt(requested.amount ?? 0));
  } else if (requested.action !== undefined) {
    const reason = `${quoted(requested.action)} is neither Increment nor Decrement`;
    effect.skipped.push(skippedAction("Counter", name, reason));
  }

  const after = { count: String(count), capacity: String(capacity) };
  if (after.count !== counter.count || after.capacity !== counter.capacity) {
    effect.events.push({ type: "CounterChanged", entity: server.key, name, ...after });
  }
  return effect;
}

/** Sets the capacity first, then adds values, and then deletes values. */
function effectOnList(server: GameServer, name: string, requested: ListAction): ActionEffect {
  const list = getOwn(server.lists, name);
  if (!list) return effectOnMissing("List", name);
  const effect: ActionEffect = { events: [], skipped: [], clipped: false };
  let capacity = requested.capacity ?? list.capacity;
  if (requested.capacity !== undefined && BigInt(capacity) > MAX_LIST_CAPACITY) {
    effect.skipped.push(skippedAction("List", name, `a capacity of ${capacity} is above ${MAX_LIST_CAPACITY}`));
    capacity = list.capacity;
  }

  const before = new Set(list.values);
  const withAdditions = [...new Set([...before, ...(requested.addValues ?? [])])];
  // A list that is already over its capacity loses its tail only to a request that sets the capacity.
  const setsCapacity = capacity === requested.capacity;
  const maxLength = setsCapacity ? Number(capacity) : Math.max(Number(capacity), before.size);
  effect.clipped = withAdditions.length > maxLength;
  const after = new Set(withAdditions.slice(0, maxLength));
  for (const value of requested.deleteValues ?? []) after.delete(value);

  const removed = [...before].filter((value) => !after.has(value));
  const added = [...after].filter((value) => !before.has(value));
  if (capacity !== list.capacity || removed.length + added.length > 0) {
    effect.events.push({ type: "ListChanged", entity: server.key, name, capacity, removed, added });
  }
  return effect;
}

const isNotEmpty = ([, action]: [string, object]): boolean => Object.keys(action).length > 0;

export function effectOfActions(server: GameServer, { counters, lists }: AllocationInput): ActionEffect {
  const onCounters = entriesByName(counters)
    .filter(isNotEmpty)
    .map(([name, action]) => effectOnCounter(server, name, action));
  const onLists = entriesByName(lists)
    .filter(isNotEmpty)
    .map(([name, action]) => effectOnList(server, name, action));
  const effects = [...onCounters, ...onLists];
  return {
    events: effects.flatMap(({ events }) => events),
    skipped: effects.flatMap(({ skipped }) => skipped),
    clipped: effects.some(({ clipped }) => clipped),
  };
}

/** The cost of `effectOfActions`, which sorts the actions and makes three sets from each list. */
export function stepsOfActions(server: GameServer, { counters = {}, lists = {} }: AllocationInput): number {
  let steps = STEPS_PER_ACTION * (1 + Object.keys(counters).length);
  for (const [name, { addValues = [], deleteValues = [] }] of Object.entries(lists)) {
    const length = getOwn(server.lists, name)?.values.length ?? 0;
    steps += STEPS_PER_ACTION + 3 * (length + addValues.length) + deleteValues.length;
  }
  return steps;
}
