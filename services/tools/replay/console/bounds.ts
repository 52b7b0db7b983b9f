// Keeps a chronicle's memory within bounds, by dropping its oldest part.

import type { Mark } from "../../../../shared/console/contract.ts";
import { type ConsoleHistory, indexAt, type Life, type Step } from "../../../../shared/console/history.ts";

/** Rough sizes in memory. */
export const BYTES = { life: 700, step: 90, mark: 700 };
const LONGEST_VALUE = 1_000;

export function textBytes(map: Record<string, string>): number {
  let bytes = 0;
  for (const key in map) bytes += 16 + (map[key]?.length ?? 0);
  return bytes;
}

/** A copy, because a slice would keep the whole text alive. */
export const clipped = (text: string): string =>
  text.length > LONGEST_VALUE ? structuredClone(`${text.slice(0, LONGEST_VALUE)}… (${text.length} characters)`) : text;

const lifeBytes = ({ steps, marks, keys, formerLabels, labels, annotations }: Life): number =>
  BYTES.life +
  BYTES.step * (steps.length + (keys?.length ?? 0) + (formerLabels?.length ?? 0)) +
  BYTES.mark * (marks?.length ?? 0) +
  textBytes(labels) +
  textBytes(annotations);

const sum = <Item>(items: Item[], bytesOf: (item: Item) => number): number =>
  items.reduce((total, item) => total + bytesOf(item), 0);

export const weigh = ({ lives, nodes, fleets, marks, forwarded }: ConsoleHistory): number =>
  sum(lives, lifeBytes) +
  sum(nodes, (node) => BYTES.mark * (node.steps.length + node.marks.length)) +
  sum(fleets, ({ steps }) => BYTES.step * steps.length) +
  BYTES.mark * (marks.length + forwarded.length);

/** Every moment from `timeMs` on looks as it did. Lists are changed in place, as their maker holds on to them. */
export function forgetBefore(chronicle: ConsoleHistory, timeMs: number): void {
  const dropSteps = (steps: Step<unknown[]>[]) => steps.splice(0, Math.max(0, indexAt(steps, timeMs)));
  const isKept = (mark: Mark) => mark.timeMs >= timeMs;
  chronicle.lives = chronicle.lives.filter(({ steps }) => {
    const last = steps.at(-1);
    return last?.[1] !== "Deleted" || last[0] >= timeMs;
  });
  for (const life of chronicle.lives) {
    dropSteps(life.steps);
    life.marks &&= life.marks.filter(isKept);
    life.graces &&= life.graces.filter(({ toMs = Infinity }) => toMs >= timeMs);
  }
  for (const owner of [chronicle, ...chronicle.nodes]) owner.marks = owner.marks.filter(isKept);
  for (const { steps } of [...chronicle.nodes, ...chronicle.fleets]) dropSteps(steps);
  for (const { phases } of chronicle.fleets) dropSteps(phases);
  chronicle.forwarded.splice(0, indexAt(chronicle.forwarded, timeMs - 1) + 1);
  Object.assign(chronicle, { startMs: timeMs, older: true, cut: true });
}
