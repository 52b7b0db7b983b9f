import { expect, test } from "vitest";
import { State } from "../../../shared/domain/state.ts";
import { archiveLines } from "../../../shared/log/archive.ts";
import { decide } from "../../../shared/log/decide.ts";
import { foldRecord } from "../../../shared/log/fold.ts";
import { fleetSpec, readyServer, serverApplied, templateSpec, World } from "../../../test/support/world.ts";
import { allocate } from "../../allocator/rules/allocate.ts";
import { fleetController } from "../../fleet/rules/fleet.ts";
import { setController } from "../../fleet/rules/set.ts";
import { lifecycle } from "../../lifecycle/rules/lifecycle.ts";
import { applyCall } from "../../sdk-gateway/rules/apply-call.ts";
import { redact } from "./redact.ts";
import { redactFields } from "./redact-values.ts";

const RULES = [allocate, fleetController.rule, setController.rule, lifecycle.rule, applyCall];

function planted() {
  const annotations = { note: "SECRET-1", labels: "SECRET-2" };
  const containers = [{ name: "game", env: [{ name: "KEY", value: "SECRET-3" }] }];
  const spec = {
    lists: { labels: { capacity: "9", values: ["SECRET-4"] } },
    players: { initialCapacity: "9" },
    template: { metadata: { annotations }, spec: { containers, initContainers: containers } },
  };
  const metadata = { labels: { env: "visible" }, annotations };
  const template = { metadata, spec: templateSpec(spec) };
  const fleet = fleetSpec(2, { template, allocationOverflow: metadata });
  const world = new World().given({ type: "FleetApplied", entity: "fleet/default/f", uid: "f", metadata, spec: fleet });
  world.node();
  world.settle(fleetController, setController);
  const [member] = world.state.all("gs");
  world.given({ type: "Allocated", entity: member.key, via: "sdk" });
  world.given({ type: "MetadataChanged", entity: member.key, annotations: { note: "SECRET-0" } });
  world.given({ type: "FleetReplicasSet", entity: "fleet/default/f", from: 2, to: 0 });
  world.settle(fleetController, setController);
  const entity = "gs/default/a";
  world.given(
    readyServer("a", { annotations, spec }),
    { type: "ListChanged", entity, name: "labels", capacity: "9", removed: ["SECRET-4"], added: ["SECRET-5"] },
    { type: "PlayersChanged", entity, capacity: "9", removed: [], added: ["SECRET-6"] },
  );
  const selectors = [{ matchLabels: {}, matchExpressions: [], state: "Ready" }];
  world.run(allocate, { namespace: "default", selectors, scheduling: "Packed", annotations: { match: "SECRET-7" } });
  for (const [number, key] of ["token", "version"].entries()) {
    const call = { session: "s", number, allocations: 1, request: { kind: "annotation", key, value: "SECRET-8" } };
    world.run(applyCall, { server: { key: entity, uid: "uid-a" }, call });
  }
  const pod = (name) => ({ entity: `gs/default/${name}`, podUid: `pod-gs/default/${name}`, version: "2" });
  const message = "SECRET-9): \nSECRET: more";
  world.given(readyServer("b"), readyServer("c"), serverApplied("d"), [
    { type: "ContainerExited", ...pod("a"), exitCode: 137, signal: "SIGKILL", message },
    { type: "ContainerExited", ...pod("b"), exitCode: 0, message },
    { type: "PodFailed", ...pod("c"), reason: "Evicted", message },
    { type: "PodRefused", entity: "gs/default/d", message },
  ]);
  for (const name of "abcd") world.run(lifecycle.rule, `gs/default/${name}`);
  return world;
}

function redactedFrom(world, position) {
  const base = new State("world");
  for (const record of world.records.slice(0, position)) foldRecord(base, record);
  return redact({ base, position: world.records.length, endMs: world.now, records: world.records.slice(position) });
}

test("wherever the base lies, no secret is left, and labels are", async () => {
  const world = planted();
  for (let position = 0; position <= world.records.length; position++) {
    let text = "";
    for await (const line of archiveLines(redactedFrom(world, position))) text += line;
    expect(text.match(/.{0,60}SECRET.{0,9}/g)).toBeNull();
    expect(text).toContain('"env":"visible"');
  }
});

test("wherever the base lies, the rules decide as the redacted records say", async () => {
  const world = planted();
  const recomputed = new Set();
  for (let position = 0; position < world.records.length; position++) {
    const { base, records } = redactedFrom(world, position);
    for await (const record of records) {
      const [commit] = record.commits;
      const rule = RULES.find(({ name }) => name === commit.rule);
      if (rule) expect(decide(base, rule, commit.input, commit).commit?.events).toEqual(commit.events);
      if (rule) recomputed.add(rule);
      foldRecord(base, record);
    }
    expect(fleetController.rule.decide(base, "fleet/default/f", { now: world.now }).events).toEqual([]);
    expect(base.server("gs/default/a").lists.labels.values).toHaveLength(1);
  }
  expect(RULES.filter((rule) => !recomputed.has(rule))).toEqual([]);
});

test("two archives share no pseudonym", () => {
  const world = planted();
  const note = () => redactedFrom(world, 1).base.fleet("fleet/default/f").annotations.note;
  expect(note()).not.toBe(note());
});

test("list filters and actions are hidden, and label selectors are not", () => {
  const input = (value) => ({
    selectors: [{ matchExpressions: [{ values: ["a"] }], lists: { rooms: { containsValue: value } } }],
    lists: { rooms: { addValues: [value], deleteValues: [value], capacity: "3" } },
  });
  expect(redactFields(input("a"), () => "hidden")).toEqual(input("hidden"));
});
