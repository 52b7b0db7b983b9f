// The table of results, as the terminal and the page both show it.
import { duration } from "../../../shared/console/duration.ts";
import type { Result } from "./results.ts";

export interface Column {
  title: string;
  valueOf(result: Result): number;
  textOf(result: Result): string;
}

const withDigits = (digits: number) => (value: number) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });

export const missedPercentOf = ({ missed, requests }: Result): number => (100 * missed) / requests;

function column(title: string, read: Column["valueOf"], format: (value: number) => string): Column {
  return { title, valueOf: read, textOf: (result) => format(read(result)) };
}

function waitColumn(title: string, read: Column["valueOf"]): Column {
  const format = (seconds: number) => (seconds < 10 ? `${seconds.toFixed(1)} s` : duration(seconds * 1000));
  return { title, valueOf: read, textOf: (result) => (result.missed > 0 ? format(read(result)) : "-") };
}

export function columnsFor(results: readonly Result[]): Column[] {
  const hours = withDigits(results.some(({ idleServerHours }) => idleServerHours >= 10) ? 1 : 3);
  const unserved = [column("Never served", (result) => result.unserved, withDigits(0))];
  const costs = [
    column("Idle cost", ({ idleCost = 0 }) => idleCost, withDigits(2)),
    column("Total cost", ({ totalCost = 0 }) => totalCost, withDigits(2)),
  ];
  return [
    column("Missed", ({ missed }) => missed, withDigits(0)),
    column("Share", missedPercentOf, (percent) => `${percent.toFixed(2)}%`),
    ...(results.some((result) => result.unserved > 0) ? unserved : []),
    waitColumn("Mean wait", ({ meanWaitSeconds }) => meanWaitSeconds),
    waitColumn("P95 wait", ({ p95WaitSeconds }) => p95WaitSeconds),
    waitColumn("Longest", ({ longestWaitSeconds }) => longestWaitSeconds),
    column("Idle hours", ({ idleServerHours }) => idleServerHours, hours),
    column("Starting hours", ({ startingServerHours }) => startingServerHours, hours),
    ...(results.some(({ idleCost }) => idleCost !== undefined) ? costs : []),
  ];
}

/** Candidates that share a name are told apart by their place among all. */
export function labelsOf(results: readonly Result[]): string[] {
  const names = results.map(({ name }) => name);
  return names.map((name, index) => (names.indexOf(name) === names.lastIndexOf(name) ? name : `${name} #${index + 1}`));
}
