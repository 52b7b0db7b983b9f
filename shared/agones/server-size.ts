// The size of a server: its labels, annotations, counters, lists and players, as the JSON that its sidecar is sent.
// The sidecar runs this too, so it must stay free of zod.
import { isStamp } from "./metadata.ts";
import type { Counter, List, Players, StringMap } from "./specs.ts";

/** Above the 1.5 MiB in which etcd holds a server of Agones, and below the 4 MiB that gRPC clients accept. */
export const MAX_SERVER_BYTES = 2 * 1024 * 1024;
/** Allocators index each label, and do so again whenever one changes. */
export const MAX_SERVER_LABELS = 10_000;

/**
 * What a counter or list takes for its field names and its numbers at their longest, so no number is refused for size.
 */
const NUMBERS_BYTES = 66;

export interface ServerContents {
  labels?: StringMap;
  annotations?: StringMap;
  counters?: Record<string, Counter>;
  lists?: Record<string, List>;
  players?: Players | null;
}

/** A string's size in JSON, with its quotes, its escapes and the separator after it. */
const textBytes = (text: string): number => Buffer.byteLength(JSON.stringify(text)) + 1;

const sum = <Item>(items: readonly Item[], bytesOf: (item: Item) => number): number =>
  items.reduce((total, item) => total + bytesOf(item), 0);

/** The parts of a server never change in place, so each is measured once. */
function memoized<Part extends object>(measure: (part: Part) => number): (part: Part | undefined) => number {
  const known = new WeakMap<Part, number>();
  return (part) => {
    if (!part) return 0;
    const bytes = known.get(part) ?? measure(part);
    known.set(part, bytes);
    return bytes;
  };
}

const valuesBytes = memoized((values: string[]) => Buffer.byteLength(JSON.stringify(values)));

const mapBytes = memoized((map: StringMap) =>
  sum(Object.entries(map), ([key, value]) => (isStamp(key, value) ? 0 : textBytes(key) + textBytes(value))),
);

const countersBytes = memoized((counters: Record<string, Counter>) =>
  sum(Object.keys(counters), (name) => textBytes(name) + NUMBERS_BYTES),
);

const listsBytes = memoized((lists: Record<string, List>) =>
  sum(Object.entries(lists), ([name, { values }]) => textBytes(name) + NUMBERS_BYTES + valuesBytes(values)),
);

export const serverBytes = ({ labels, annotations, counters, lists, players }: ServerContents): number =>
  mapBytes(labels) +
  mapBytes(annotations) +
  countersBytes(counters) +
  listsBytes(lists) +
  valuesBytes(players?.ids.length ? players.ids : undefined);

export const labelCount = ({ labels = {} }: Pick<ServerContents, "labels">): number => Object.keys(labels).length;

/** Why a server may not go from `before` to `after`, if it may not. One that is over the limit may stay or shrink. */
export function sizeRefusal(before: ServerContents, after: ServerContents): string | undefined {
  const labels = after.labels === before.labels ? 0 : labelCount(after);
  if (labels > MAX_SERVER_LABELS && labels > labelCount(before)) {
    return `the server would have ${labels} labels; the limit is ${MAX_SERVER_LABELS}`;
  }
  const bytes = serverBytes(after);
  if (bytes <= MAX_SERVER_BYTES || bytes <= serverBytes(before)) return undefined;
  const what = "the server's labels, annotations, counters, lists and players";
  return `${what} would take ${bytes} bytes together; the limit is ${MAX_SERVER_BYTES} (2 MiB)`;
}
