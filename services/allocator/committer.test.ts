import { expect, test } from "vitest";
import { decide } from "../../shared/log/decide.ts";
import { foldRecord } from "../../shared/log/fold.ts";
import { givenEvents, readyServer, World } from "../../test/support/world.ts";
import { CONTENTION_MS, ContentionDetector } from "./committer.ts";
import { allocate } from "./rules/allocate.ts";

const selectors = [{ state: "Ready", matchLabels: {}, matchExpressions: [] }];
const input = { namespace: "default", scheduling: "Packed", selectors };

function afterLosingTo(rule, ruleInput) {
  const { state } = new World().given(readyServer("a"));
  const commits = [
    decide(state, rule, ruleInput, { id: "winner.1", by: "test", now: 0 }).commit,
    decide(state, allocate, input, { id: "loser.1", by: "test", now: 0 }).commit,
  ];
  const record = foldRecord(state, { id: "r", log: state.logId, position: state.position + 1, timeMs: 0, commits });
  expect(record.commits.map(({ counted }) => counted)).toEqual([true, false]);
  const contention = new ContentionDetector();
  contention.observe(state, record, 0);
  return contention;
}

test("losing a server to another allocator is contention, for a while", () => {
  const contention = afterLosingTo(allocate, input);
  expect([contention.isContended(CONTENTION_MS - 1), contention.isContended(CONTENTION_MS)]).toEqual([true, false]);
});

test("losing it to its own game is not", () => {
  expect(afterLosingTo(givenEvents, [{ type: "Reserved", entity: "gs/default/a" }]).isContended(0)).toBe(false);
});
