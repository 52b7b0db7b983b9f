// What a request's counter and list actions do to one server.
import { MAX_LIST_CAPACITY } from "../../../shared/agones/schemas.ts";
import type { Priority } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { compareText, own } from "../../../shared/support/records.ts";
import type { AllocationInput, CounterAction, ListAction } from "./input.ts";

const MAX_QUOTED_LENGTH = 64;
const STEPS_PER_ACTION = 20;

export interface Effect {
  events: Event[];
  /** Steps that could not be carried out. Their text is public, so it holds no list value. */
  skipped: { kind: Priority["type"]; message: string }[];
  /** Some step did less than was asked, or cut off what the server had. */
  clipped: boolean;
}

/** A user's word as short, printable text. */
export function quoted(word: string): string {
  const shown = word.slice(0, MAX_QUOTED_LENGTH).replace(/[^ -~]/g, "?");
  return `"${shown}${word.length > MAX_QUOTED_LENGTH ? "..." : ""}"`;
}

export const inNameOrder = <T>(record: Record<string, T> = {}): [string, T][] =>
  Object.entries(record).sort(([a], [b]) => compareText(a, b));

const skipping = (kind: Priority["type"], name: string, why: string) => ({
  kind,
  message: `${kind.toLowerCase()} ${quoted(name)}: ${why}`,
});

const lacking = (kind: Priority["type"], name: string): Effect => ({
  events: [],
  skipped: [skipping(kind, name, "the server has none of that name")],
  clipped: false,
});

function onCounter(server: GameServer, name: string, wanted: CounterAction): Effect {
  const counter = own(server.counters, name);
  if (!counter) return lacking("Counter", name);
  const effect: Effect = { events: [], skipped: [], clipped: false };
  const capacity = BigInt(wanted.capacity ?? counter.capacity);
  const clamp = (value: bigint): bigint => {
    if (value >= 0n && value <= capacity) return value;
    effect.clipped = true;
    return value < 0n ? 0n : capacity;
  };
  let count = clamp(BigInt(counter.count));
  if (wanted.action === "Increment") count = clamp(count + BigInt(wanted.amount ?? 0));
  else if (wanted.action === "Decrement") count = clamp(count - BigInt(wanted.amount ?? 0));
  else if (wanted.action !== undefined) {
    effect.skipped.push(skipping("Counter", name, `${quoted(wanted.action)} is neither Increment nor Decrement`));
  }
  const after = { count: String(count), capacity: String(capacity) };
  if (after.count !== counter.count || after.capacity !== counter.capacity) {
    effect.events.push({ type: "CounterChanged", entity: server.key, name, ...after });
  }
  return effect;
}

function onList(server: GameServer, name: string, wanted: ListAction): Effect {
  const list = own(server.lists, name);
  if (!list) return lacking("List", name);
  const effect: Effect = { events: [], skipped: [], clipped: false };
  let capacity = wanted.capacity ?? list.capacity;
  if (wanted.capacity !== undefined && BigInt(capacity) > MAX_LIST_CAPACITY) {
    effect.skipped.push(skipping("List", name, `a capacity of ${capacity} is above ${MAX_LIST_CAPACITY}`));
    capacity = list.capacity;
  }
  const before = new Set(list.values);
  const all = [...new Set([...before, ...(wanted.addValues ?? [])])];
  // A list that is over its capacity already loses its tail only to a request that sets the capacity.
  const kept = capacity === wanted.capacity ? Number(capacity) : Math.max(Number(capacity), before.size);
  effect.clipped = all.length > kept;
  const after = new Set(all.slice(0, kept));
  for (const value of wanted.deleteValues ?? []) after.delete(value);
  const removed = [...before].filter((value) => !after.has(value));
  const added = [...after].filter((value) => !before.has(value));
  if (capacity !== list.capacity || removed.length + added.length > 0) {
    effect.events.push({ type: "ListChanged", entity: server.key, name, capacity, removed, added });
  }
  return effect;
}

const asksSomething = ([, action]: [string, object]): boolean => Object.keys(action).length > 0;

/** What `effectOn` takes, which sorts the actions and makes sets of each list. */
export function stepsOfActions(server: GameServer, { counters = {}, lists = {} }: AllocationInput): number {
  let steps = STEPS_PER_ACTION * (1 + Object.keys(counters).length);
  for (const [name, { addValues = [], deleteValues = [] }] of Object.entries(lists)) {
    const held = own(server.lists, name)?.values.length ?? 0;
    steps += STEPS_PER_ACTION + 3 * (held + addValues.length) + deleteValues.length;
  }
  return steps;
}

export function effectOn(server: GameServer, { counters, lists }: AllocationInput): Effect {
  const effects = [
    ...inNameOrder(counters)
      .filter(asksSomething)
      .map(([name, action]) => onCounter(server, name, action)),
    ...inNameOrder(lists)
      .filter(asksSomething)
      .map(([name, action]) => onList(server, name, action)),
  ];
  return {
    events: effects.flatMap(({ events }) => events),
    skipped: effects.flatMap(({ skipped }) => skipped),
    clipped: effects.some(({ clipped }) => clipped),
  };
}
