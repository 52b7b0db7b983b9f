// Servers that are near the limit of their size, or over it.
import { readyServer } from "./world.ts";

export const LIST_NAMES = Array.from({ length: 24 }, (_, n) => `list${n}`);

/** About 500 KB in 100 values. */
export const largeValues = (round = 0) => Array.from({ length: 100 }, (_, n) => `${round}-${n}-`.padEnd(5_000, "x"));

/** The first `filled` lists hold `largeValues`. */
export const listsOf = (filled) =>
  Object.fromEntries(LIST_NAMES.map((name, n) => [name, { capacity: 1000, values: n < filled ? largeValues() : [] }]));

/** The events for a Ready server with 24 empty lists, and then those that fill some, as no limit had to allow. */
export function serverWithLists(name, filled, spec = {}) {
  const lists = Object.fromEntries(LIST_NAMES.map((list) => [list, { capacity: "1000", values: [] }]));
  const change = { type: "ListChanged", entity: `gs/default/${name}`, capacity: "1000", removed: [] };
  return [
    readyServer(name, { spec: { lists, ...spec } }),
    ...LIST_NAMES.slice(0, filled).map((list) => [{ ...change, name: list, added: largeValues() }]),
  ];
}
