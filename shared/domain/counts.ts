// What the SDK's calls do to counters, lists and players. The sidecar runs this too, so it must stay free of zod.

import { LARGEST_LIST_CAPACITY } from "../agones/names.ts";
import { type ServerContents, sizeRefusal } from "../agones/server-size.ts";
import type { Counter, List, Players } from "../agones/specs.ts";
import type { Int64 } from "../support/int64.ts";
import { quote } from "../support/quote.ts";
import { getOwn } from "../support/records.ts";
import type { CountRequest, SdkCallResult } from "./sdk-call.ts";

/**
 * The limit on all the values of one list together, or on all the players' ids. Each change sends them whole to the
 * sidecar.
 */
export const MAX_VALUES_BYTES = 512 * 1024;

export type Counts = Pick<ServerContents, "counters" | "lists" | "players">;

/** After a refusal, `counts` is what it was. */
export interface CountChange {
  counts: Counts;
  answer: SdkCallResult;
}

type RequestOf<Kind extends CountRequest["kind"]> = Extract<CountRequest, { kind: Kind }>;
/** Clients tell refusals apart by "not found", "out of range", "already exists" and "invalid argument" in the text. */
type Refusal = string;

export const playersOf = ({ players }: Counts): Players => players ?? { capacity: "0", ids: [] };
export const notFound = (what: "counter" | "list", name: string): Refusal => `${what} not found: ${quote(name)}`;

const isFull = (values: readonly string[], capacity: Int64): boolean => BigInt(values.length) >= BigInt(capacity);
const bytesOf = (values: readonly string[]): number => values.reduce((sum, text) => sum + Buffer.byteLength(text), 0);

/** Values that are over the limit already may stay as they are, or shrink. */
function valuesSizeRefusal(before: readonly string[], after: readonly string[]): Refusal | undefined {
  const bytes = bytesOf(after);
  if (bytes <= MAX_VALUES_BYTES || bytes <= bytesOf(before)) return undefined;
  return `out of range: the values would take ${bytes} bytes; the limit is ${MAX_VALUES_BYTES}`;
}

function changeCounter(counter: Counter | undefined, request: RequestOf<"counter">): Counter | Refusal {
  const amount = BigInt(request.amount ?? 0);
  if (request.count === undefined && request.capacity === undefined && amount === 0n) {
    return "invalid argument: give a count, a capacity, or a countDiff other than 0";
  }
  if (!counter) return notFound("counter", request.name);
  const capacity = BigInt(request.capacity ?? counter.capacity);
  if (capacity < 0n) return `out of range: the capacity ${capacity} is negative`;
  // Lowering the capacity cuts the count down to it.
  const cappedCount = BigInt(counter.count) < capacity ? BigInt(counter.count) : capacity;
  const base = BigInt(request.count ?? cappedCount);
  const outOfRange = [base, base + amount].find((count) => count < 0n || count > capacity);
  if (outOfRange !== undefined)
    return `out of range: the count would be ${outOfRange}, and must be from 0 to ${capacity}`;
  return { count: String(base + amount), capacity: String(capacity) };
}

function updateList(list: List | undefined, request: RequestOf<"list">): List | Refusal {
  const requestedCapacity = BigInt(request.capacity ?? 0);
  if (requestedCapacity < 0n || requestedCapacity > LARGEST_LIST_CAPACITY) {
    return `out of range: the capacity ${requestedCapacity} must be from 0 to ${LARGEST_LIST_CAPACITY}`;
  }
  if (!list) return notFound("list", request.name);
  if (request.capacity === undefined && request.values === undefined) return list;
  const capacity = request.capacity ?? list.capacity;
  const wanted = new Set(request.values ?? list.values);
  // Values that stay keep their order, and new ones follow them.
  const values = [...new Set([...list.values.filter((value) => wanted.has(value)), ...wanted])];
  return { capacity, values: values.slice(0, Number(capacity)) };
}

function editList(list: List | undefined, { kind, name, value }: RequestOf<"listAdd" | "listRemove">): List | Refusal {
  if (!list) return notFound("list", name);
  const { capacity, values } = list;
  if (kind === "listRemove") {
    if (!values.includes(value)) return `not found: the list ${quote(name)} does not hold the value`;
    return { capacity, values: values.filter((other) => other !== value) };
  }
  if (isFull(values, capacity)) return `out of range: the list ${quote(name)} is full, at a capacity of ${capacity}`;
  if (values.includes(value)) return `already exists: the list ${quote(name)} holds the value`;
  return { capacity, values: [...values, value] };
}

function changePlayers(
  { capacity, ids }: Players,
  request: RequestOf<"playerConnect" | "playerDisconnect" | "playerCapacity">,
): Players | Refusal {
  if (request.kind === "playerCapacity") {
    if (BigInt(request.capacity) < 0n) return `out of range: the capacity ${request.capacity} is negative`;
    return { capacity: request.capacity, ids };
  }
  if (request.kind === "playerDisconnect") return { capacity, ids: ids.filter((id) => id !== request.value) };
  if (ids.includes(request.value)) return { capacity, ids };
  if (isFull(ids, capacity)) return `out of range: players are already at capacity (${capacity})`;
  const idsAfter = [...ids, request.value];
  return valuesSizeRefusal(ids, idsAfter) ?? { capacity, ids: idsAfter };
}

/** All of a request applies, or none of it. Labels and annotations that come with `counts` count towards its size. */
export function changeCounts(counts: ServerContents, request: CountRequest): CountChange {
  const refuse = (refusal: Refusal): CountChange => ({ counts, answer: { refusal } });
  const acceptIfItFits = (after: ServerContents, answer: SdkCallResult): CountChange => {
    const tooLarge = sizeRefusal(counts, after);
    return tooLarge ? refuse(`out of range: ${tooLarge}`) : { counts: after, answer };
  };
  switch (request.kind) {
    case "counter": {
      const counter = changeCounter(getOwn(counts.counters, request.name), request);
      if (typeof counter === "string") return refuse(counter);
      return { counts: { ...counts, counters: { ...counts.counters, [request.name]: counter } }, answer: { counter } };
    }
    case "list":
    case "listAdd":
    case "listRemove": {
      const before = getOwn(counts.lists, request.name);
      const list = request.kind === "list" ? updateList(before, request) : editList(before, request);
      if (typeof list === "string") return refuse(list);
      const tooLarge = valuesSizeRefusal(before?.values ?? [], list.values);
      if (tooLarge) return refuse(tooLarge);
      return acceptIfItFits({ ...counts, lists: { ...counts.lists, [request.name]: list } }, { list });
    }
    default: {
      const before = playersOf(counts);
      const players = changePlayers(before, request);
      if (typeof players === "string") return refuse(players);
      return acceptIfItFits({ ...counts, players }, { changed: players.ids.length !== before.ids.length });
    }
  }
}

/** The answer to a resent request, which `counts` already includes. It shows whatever has changed since, too. */
export function resultOfResentCall(counts: Counts, request: CountRequest): SdkCallResult {
  if (request.kind === "counter") return { counter: getOwn(counts.counters, request.name) };
  if ("name" in request) return { list: getOwn(counts.lists, request.name) };
  // A call is logged only if it changed something, so a player did come or go the first time.
  return { changed: request.kind !== "playerCapacity" };
}
