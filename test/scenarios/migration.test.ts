import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { Incident } from "./incident.ts";

const HOUR_SECONDS = 3_600;
const folder = new URL("./migration/", import.meta.url);
const scenarios = await Promise.all(
  readdirSync(folder).map(async (file) => (await import(new URL(file, folder).href)).default),
);

test.each(scenarios)("$name", (scenario) => {
  const incident = new Incident(scenario);
  for (const [seconds, action, ...details] of scenario.timeline) {
    incident.runUntil(seconds);
    incident[action](...details);
  }
  incident.runUntil(HOUR_SECONDS);
  expect(incident.logged).toEqual(scenario.expect);
  for (const [name, [state, address]] of Object.entries(scenario.fates)) {
    const server = incident.world.server(name);
    expect([server.state, address && server.placement.advertised.address], name).toEqual([state, address]);
  }
});
