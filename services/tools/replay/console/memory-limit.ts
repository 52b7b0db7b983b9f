// Estimates how much memory a console history takes, and drops its oldest part when that is too much.

import type { TimelineMark } from "../../../../shared/console/contract.ts";
import { type ConsoleHistory, indexAt, type ServerHistory, type Step } from "../../../../shared/console/history.ts";
import { mapValues } from "../../../../shared/support/records.ts";

/** Rough sizes in memory. */
export const BYTES = { server: 700, step: 90, misses: 350, mark: 700, rollout: 1_500 };
const MAX_TEXT_LENGTH = 1_000;

export function textBytes(map: Record<string, string>): number {
  let bytes = 0;
  for (const key in map) bytes += 16 + (map[key]?.length ?? 0);
  return bytes;
}

/** The result is a copy, because V8 keeps the whole text in memory for as long as a slice of it lives. */
export const truncate = (text: string): string =>
  text.length > MAX_TEXT_LENGTH
    ? structuredClone(`${text.slice(0, MAX_TEXT_LENGTH)}… (${text.length} characters)`)
    : text;

/** Returns the same object if no value is too long, so that the history shares it with the state. */
export const truncateValues = (map: Record<string, string>): Record<string, string> =>
  Object.values(map).some((text) => text.length > MAX_TEXT_LENGTH) ? mapValues(map, truncate) : map;

const serverBytes = ({ steps, matches, marks, keys, formerLabels, labels, annotations }: ServerHistory): number =>
  BYTES.server +
  BYTES.step * (steps.length + (matches?.length ?? 0) + (keys?.length ?? 0) + (formerLabels?.length ?? 0)) +
  BYTES.mark * (marks?.length ?? 0) +
  sum(matches ?? [], ([, , , former]) => (former ? textBytes(former) : 0)) +
  textBytes(labels) +
  textBytes(annotations);

const sum = <Item>(items: Item[], bytesOf: (item: Item) => number): number =>
  items.reduce((total, item) => total + bytesOf(item), 0);

export const estimateBytes = (history: ConsoleHistory): number =>
  sum(history.servers, serverBytes) +
  sum(history.nodes, (node) => BYTES.mark * (node.steps.length + node.marks.length)) +
  sum(
    history.fleets,
    ({ steps, marks, rollouts, allocations, misses }) =>
      BYTES.step * (steps.length + allocations.length) +
      BYTES.misses * misses.length +
      BYTES.mark * marks.length +
      BYTES.rollout * rollouts.length,
  ) +
  BYTES.mark * (history.marks.length + history.forwarded.length);

/** Every moment from `timeMs` on looks as it did. Steps are dropped in place, because the builder holds on to them. */
export function dropBefore(history: ConsoleHistory, timeMs: number): void {
  const dropSteps = (steps: Step<unknown[]>[]) => steps.splice(0, Math.max(0, indexAt(steps, timeMs)));
  const isKept = (mark: TimelineMark) => mark.timeMs >= timeMs;
  history.servers = history.servers.filter(({ steps }) => {
    const last = steps.at(-1);
    return last?.[1] !== "Deleted" || last[0] >= timeMs;
  });
  for (const server of history.servers) {
    dropSteps(server.steps);
    server.matches &&= server.matches.filter(([endedMs]) => endedMs >= timeMs);
    server.marks &&= server.marks.filter(isKept);
    server.suspicions &&= server.suspicions.filter(({ toMs = Infinity }) => toMs >= timeMs);
  }
  for (const owner of [history, ...history.nodes, ...history.fleets]) owner.marks = owner.marks.filter(isKept);
  for (const { steps } of [...history.nodes, ...history.fleets]) dropSteps(steps);
  for (const { phases, rollouts, allocations, misses } of history.fleets) {
    for (const steps of [phases, rollouts, allocations, misses]) dropSteps(steps);
  }
  history.forwarded.splice(0, indexAt(history.forwarded, timeMs - 1) + 1);
  history.startMs = timeMs;
  history.older = true;
  history.cut = true;
}
