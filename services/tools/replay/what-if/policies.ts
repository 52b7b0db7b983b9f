// Parses the `--set` arguments of a what-if into the policies to replay.
import type { MigrationPolicy } from "../../../../shared/domain/migration.ts";
import { givenSettings, suggestSetting } from "../../../../shared/settings/load.ts";
import { canary } from "../../../../shared/settings/sections/canary.ts";
import { migration } from "../../../../shared/settings/sections/migration.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { escapeInvisible } from "../../../../shared/support/quote.ts";
import type { CanaryOverrides } from "./canary-what-if.ts";

/** The settings that replace the logged ones. */
export type Overrides = Partial<MigrationPolicy>;

/** Each policy holds its own copy of the servers. */
const MAX_POLICIES = 64;

type ReplayableKey = keyof typeof migration | keyof typeof canary;

const MIGRATION_KEYS = Object.keys(migration);
const CANARY_KEYS = Object.keys(canary);

function parseAssignment(assignment: string, known: string[]): [key: string, values: number[]] {
  const split = assignment.indexOf("=");
  if (split < 1) throw new UserError(`--set takes KEY=VALUE, not ${escapeInvisible(assignment)}`);
  const key = assignment.slice(0, split) as ReplayableKey;
  const text = assignment.slice(split + 1).trim();
  if (!known.includes(key)) {
    const hint = suggestSetting(key, known) ?? `it takes ${known.join(", ")}`;
    throw new UserError(`--set: unknown setting ${escapeInvisible(key)} for a replay; ${hint}`);
  }
  const hasBrackets = text.startsWith("[") && text.endsWith("]");
  const words = (hasBrackets ? text.slice(1, -1) : text).split(",");
  if (words.length > MAX_POLICIES) throw new UserError(`--set: ${key}: a sweep takes at most ${MAX_POLICIES} values`);
  const values = words.map((word) => {
    const value = word.trim() === "" ? undefined : givenSettings({ assignments: [`${key}=${word}`] })[key];
    if (value === undefined) throw new UserError(`--set: ${key}: a value is missing`);
    return value;
  });
  return [key, [...new Set(values)]];
}

/** Of two assignments to one key, the later counts. */
const parseLists = (assignments: readonly string[], known: string[]): Map<string, number[]> =>
  new Map(assignments.map((assignment) => parseAssignment(assignment, known)));

function combinationsOf(lists: Map<string, number[]>): Record<string, number>[] {
  const size = [...lists.values()].reduce((product, values) => product * values.length, 1);
  if (size > MAX_POLICIES) {
    const keys = [...lists.keys()].join(", ");
    throw new UserError(`--set: ${keys} make ${size} policies, and a sweep takes at most ${MAX_POLICIES}`);
  }
  let policies: Record<string, number>[] = [{}];
  for (const [key, values] of lists) {
    const name = key.slice(key.indexOf(".") + 1);
    policies = policies.flatMap((policy) => values.map((value) => ({ ...policy, [name]: value })));
  }
  return policies;
}

/** Every combination of the values in `KEY=VALUE[,VALUE]…`, where each key is a migration setting. */
export const parsePolicies = (assignments: readonly string[]): Overrides[] =>
  combinationsOf(parseLists(assignments, MIGRATION_KEYS));

/** The same, for the settings of either migrations or canaries. */
export function parseWhatIf(
  assignments: readonly string[],
): { about: "migrations"; policies: Overrides[] } | { about: "canaries"; policies: CanaryOverrides[] } {
  const lists = parseLists(assignments, [...MIGRATION_KEYS, ...CANARY_KEYS]);
  const isAboutCanaries = CANARY_KEYS.some((key) => lists.has(key));
  if (isAboutCanaries && MIGRATION_KEYS.some((key) => lists.has(key))) {
    throw new UserError("--set: a replay tries either migration settings or canary settings; run it once for each");
  }
  return { about: isAboutCanaries ? "canaries" : "migrations", policies: combinationsOf(lists) };
}
