// A rollout that is steered through the Fleet's Kubernetes object, and shown on it.
import { expect, test } from "vitest";
import { areEquivalentTemplates } from "../../../shared/agones/equivalent-templates.ts";
import { State } from "../../../shared/domain/state.ts";
import { changesOf, foldRecord } from "../../../shared/log/fold.ts";
import { parseJson, stringifyJson } from "../../../shared/support/json.ts";
import { FLEET, GameFleet, selectorFor } from "../../../test/support/game-fleet.ts";
import { readObjects } from "../../../test/support/manifests.ts";
import { newObject, nextUpdate } from "./export.ts";
import { importObject } from "./import.ts";
import { kubeEventOf } from "./kube-events.ts";
import { readoptObject } from "./readopt.ts";

const copyOf = (object) => parseJson(stringifyJson(object));

/** A fleet with its object. Each edit is imported, and the rules then come to rest. */
function linkedFleet() {
  const game = new GameFleet();
  const { world } = game;
  const object = copyOf(newObject(world.state, game.fleet));
  Object.assign(object.metadata, { uid: "object", resourceVersion: "0", generation: 1 });
  function edit(change) {
    change();
    object.metadata.resourceVersion = String(Number(object.metadata.resourceVersion) + 1);
    world.run(importObject, { key: FLEET, object: copyOf(object) });
    return game.converge();
  }
  edit(() => {});
  return {
    game,
    object,
    annotate: (key, value) => edit(() => Object.assign(object.metadata.annotations, { [key]: value })),
    setBuild: (build) =>
      edit(() => {
        object.spec.template.metadata.labels.build = build;
        object.metadata.generation += 1;
      }),
    /** Says whether a write was due. */
    write() {
      const update = nextUpdate(world.state, game.fleet, object);
      if (update) expect(update.subresource).toBe("status");
      if (update) object.status = copyOf(update.object.status);
      return update !== undefined;
    },
    rolloutEvents() {
      const state = new State("world");
      const changes = world.records.flatMap((record) => changesOf(foldRecord(state, record)));
      const onFleet = changes.map(kubeEventOf).filter((event) => event?.key === FLEET);
      return onFleet.map(({ reason }) => reason).filter((reason) => !reason.endsWith("GameServerSet"));
    },
  };
}

function loseMatches(game) {
  for (let match = 0; match < 4; match++) {
    game.crash(game.wait(61).allocate({ selectors: [selectorFor({ build: "2" })] })).converge();
  }
}

test("each annotation acts when nothing else changes, and each step is an Event on the Fleet", () => {
  const { game, annotate, setBuild, rolloutEvents } = linkedFleet();
  annotate("matchyard.dev/canary", "25%");
  expect(setBuild("2").readyBuilds()).toBe("1112");
  expect(annotate("matchyard.dev/canary", "50%").readyBuilds()).toBe("1122");
  expect(annotate("matchyard.dev/rollout-paused", "true").progress().reason).toBe("Paused");
  expect(annotate("matchyard.dev/rollout-paused", "false").progress().reason).toBe("Canary");
  loseMatches(game);
  expect(annotate("matchyard.dev/rollout-retry", "1").readyBuilds()).toBe("1122");
  expect(annotate("matchyard.dev/rollout-promote", "1").readyBuilds()).toBe("2222");
  expect(annotate("kubernetes.io/change-cause", "v2").fleet.rollout.revisions).toMatchObject([
    { number: 1 },
    { number: 2, annotations: { "kubernetes.io/change-cause": "v2" } },
  ]);
  expect(rolloutEvents()).toEqual([
    ...["RolloutStarted", "RolloutStarted", "RolloutPaused", "RolloutResumed"],
    ...["CanaryRolledBack", "CanaryRetried", "CanaryPromoted"],
  ]);
});

test("a rollback reaches the object's status alone, and time or a second adoption changes nothing", () => {
  const { game, object, annotate, setBuild, write } = linkedFleet();
  annotate("matchyard.dev/canary", "25%");
  setBuild("2");
  expect([write(), game.wait(600).converge() && write()]).toEqual([true, false]);
  loseMatches(game);
  expect([write(), game.wait(600).converge() && write()]).toEqual([true, false]);
  expect(object.status.conditions).toContainEqual(
    expect.objectContaining({ type: "Progressing", status: "False", reason: "CanaryRolledBack" }),
  );
  const { rollout } = game.fleet;
  game.world.run(readoptObject, { key: FLEET, object });
  expect(annotate("note", "1").fleet.rollout).toEqual(rollout);
});

test("a crash loop shows on the Fleet, and the set that is made again gets an object of its own", () => {
  const { game, setBuild, rolloutEvents } = linkedFleet();
  setBuild("2");
  expect(game.world.state.count("gss")).toBe(1);
  for (let crash = 0; crash < 3; crash++) game.wait(1).crash(game.ready("2").at(-1)).converge();
  expect(rolloutEvents().at(-1)).toBe("CrashLoopBackOff");

  const { state } = game.world;
  const set = [...state.all("gss")].find(({ revision }) => revision === 1);
  const object = copyOf(newObject(state, set));
  expect(object.metadata.ownerReferences).toMatchObject([{ kind: "Fleet", uid: "object", controller: true }]);
  const [{ spec }] = readObjects([object]);
  expect(areEquivalentTemplates(spec.template, game.fleet.rollout.revisions[0].template)).toBe(true);
  Object.assign(object.metadata, { uid: "set", resourceVersion: "1" });
  game.world.run(importObject, { key: set.key, object });
  expect(state.set(set.key)).toMatchObject({ revision: 1, object: { uid: "set" } });
  expect(nextUpdate(state, state.set(set.key), object)).toBeUndefined();
});
