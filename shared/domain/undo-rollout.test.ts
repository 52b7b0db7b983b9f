import { expect, test } from "vitest";
import { FLEET, GameFleet } from "../../test/support/game-fleet.ts";
import { undoRollout } from "./undo-rollout.ts";

const undo = (game, toRevision = undefined) => game.world.run(undoRollout, { fleet: FLEET, toRevision }).result;
const buildOf = (game) => game.fleet.spec.template.metadata.labels.build;

function withBuilds(builds, annotations = {}) {
  const game = new GameFleet({ annotations });
  for (const build of builds) game.apply({ build }).converge();
  return game;
}

test("undo goes to the revision before the current one, and changes nothing but the template", () => {
  const game = withBuilds("23", { note: "kept" }).apply({ replicas: 2 });
  const why = { message: "", inputs: {} };
  game.world.given({ type: "FleetScaled", entity: FLEET, autoscaler: "fas/default/a", from: 2, to: 3, ...why });
  const { spec, annotations } = game.fleet;
  expect(undo(game)).toMatchObject({ is: "done", revision: { number: 2 } });
  expect(game.fleet).toMatchObject({ annotations, spec: { ...spec, template: expect.anything() } });
  expect(game.converge().readyBuilds()).toBe("222");
  undo(game);
  expect(game.converge().readyBuilds()).toBe("333");
});

test("in a split fleet, it passes over other canaries to the stable revision", () => {
  const game = withBuilds("23", { "matchyard.dev/canary": "25%" });
  expect(undo(game)).toMatchObject({ is: "done", revision: { number: 1 } });
  expect([game.converge().readyBuilds(), game.progress().reason]).toEqual(["1111", "Complete"]);
});

test("after a promotion, it passes over canaries that never served the whole fleet", () => {
  const game = withBuilds("23", { "matchyard.dev/canary": "25%" });
  game.control("promote");
  expect(undo(game.converge())).toMatchObject({ is: "done", revision: { number: 1 } });
});

test("it takes any revision that is kept", () => {
  const game = withBuilds("23");
  expect(undo(game, 3).is).toBe("unchanged");
  expect(undo(game, 7).message).toBe("unable to find revision 7 in its history, which has 1, 2, 3");
  expect([undo(game, 1).is, buildOf(game)]).toEqual(["done", "1"]);
});

test("it does not take back an apply that overtakes it", () => {
  const game = withBuilds("2");
  const { commit } = game.world.decide(undoRollout, { fleet: FLEET });
  expect(game.apply({ replicas: 9 }).world.land(commit)).toBe(false);
  undo(game);
  expect([buildOf(game), game.fleet.spec.replicas]).toEqual(["1", 9]);
});

test.each([
  ["no earlier revision", (game) => game],
  ["has not begun its rollout", (game) => game.apply({ build: "2" })],
  ["resume it first", (game) => game.apply({ build: "2" }).converge().control("pause")],
  ["remove its annotation", (game) => game.apply({ annotations: { "matchyard.dev/rollout-paused": "true" } })],
  ["rollout undo needs format level 2", (game) => Object.assign(game.world.state, { format: 1 })],
])("it is refused with: %s", (message, prepare) => {
  const game = new GameFleet();
  prepare(game);
  expect(undo(game)).toEqual({ is: "refused", message: expect.stringContaining(message) });
});
