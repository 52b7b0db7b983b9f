// Parses the `--set` arguments of a what-if into the policies to replay.
import type { MigrationPolicy } from "../../../../shared/domain/migration.ts";
import { givenSettings, suggestSetting } from "../../../../shared/settings/load.ts";
import { migration } from "../../../../shared/settings/sections/migration.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { escapeInvisible } from "../../../../shared/support/quote.ts";

/** The settings that replace the logged ones. */
export type Overrides = Partial<MigrationPolicy>;

/** Each policy holds its own copy of the servers. */
const MAX_POLICIES = 64;

const PREFIX = "migration.";

const isMigrationKey = (key: string): key is keyof typeof migration => Object.hasOwn(migration, key);

function parseAssignment(assignment: string): [name: string, values: number[]] {
  const split = assignment.indexOf("=");
  if (split < 1) throw new UserError(`--set takes KEY=VALUE, not ${escapeInvisible(assignment)}`);
  const key = assignment.slice(0, split);
  const text = assignment.slice(split + 1).trim();
  if (!isMigrationKey(key)) {
    const known = Object.keys(migration);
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
  return [key.slice(PREFIX.length), [...new Set(values)]];
}

/** Every combination of the values in `KEY=VALUE[,VALUE]…`. Of two assignments to one key, the later counts. */
export function parsePolicies(assignments: readonly string[]): Overrides[] {
  const lists = [...new Map(assignments.map(parseAssignment))];
  const size = lists.reduce((product, [, values]) => product * values.length, 1);
  if (size > MAX_POLICIES) {
    const keys = lists.map(([name]) => PREFIX + name).join(", ");
    throw new UserError(`--set: ${keys} make ${size} policies, and a sweep takes at most ${MAX_POLICIES}`);
  }
  let policies: Overrides[] = [{}];
  for (const [name, values] of lists) {
    policies = policies.flatMap((policy) => values.map((value) => ({ ...policy, [name]: value })));
  }
  return policies;
}
