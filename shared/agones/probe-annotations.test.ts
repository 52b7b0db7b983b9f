import { expect, test } from "vitest";
import { fleetManifest, serverManifest } from "../../test/support/manifests.ts";
import { templateSpec } from "../../test/support/world.ts";
import { checkManifest, warningsAbout } from "./check-manifest.ts";
import { describeCause } from "./metadata.ts";
import { protocolNamed } from "./probe-names.ts";

const annotationsOf = (options) =>
  Object.fromEntries(Object.entries(options).map(([key, value]) => [`matchyard.dev/${key}`, value]));

function fleetWith(options, spec = {}) {
  return fleetManifest({ template: { metadata: { annotations: annotationsOf(options) }, spec: templateSpec(spec) } });
}

test.each([
  ["valve", ["a2s", "A2S", "valve", "tf2", "Team Fortress 2", "cs2", "csgo", "protocol-valve", "ase"]],
  ["quake3", ["quake3", "quake-3", "q3a", "openarena"]],
  ["minecraft", ["minecraft", "Minecraft"]],
  ["ase", ["protocol-ase"]],
  ["port", ["port", "udp"]],
  [undefined, ["", "constructor", "factorio", "protocol-epic", "teamspeak3"]],
])("%s is what %j stand for", (protocol, names) => {
  expect(names.map(protocolNamed)).toEqual(names.map(() => protocol));
});

test.each([
  [{ probe: "teeworld" }, 'unknown probe "teeworld"; did you mean "teeworlds"?'],
  [{ probe: "http" }, 'use "port", a protocol such as'],
  [{ probe: "factorio" }, "only through another service or with a login"],
  [{ probe: "a2s", "probe-end-when-emtpy": "1m" }, 'did you mean "matchyard.dev/probe-end-when-empty"?'],
  [{ probe: "a2s", "probe-end-when-empty": "0" }, "must be a time of at least 1s"],
  [{ probe: "a2s", "probe-join-time": "soon" }, "must be a time of at least 1s"],
  [{ probe: "a2s", "probe-allocate-on-join": "yes" }, 'must be "true" or "false"'],
  [{ probe: "a2s", "probe-port": "27016" }, "one of the server's ports (default)"],
  [{ probe: "port", "probe-end-when-empty": "1m" }, "cannot count players"],
  [{ "probe-port": "default" }, "needs the annotation matchyard.dev/probe"],
])("%j is refused, in a template and on a server", (options, message) => {
  for (const manifest of [fleetWith(options), serverManifest({}, { annotations: annotationsOf(options) })]) {
    expect(checkManifest(manifest).causes.map(describeCause)).toEqual([expect.stringContaining(message)]);
  }
});

test("a probe needs a port", () => {
  expect(checkManifest(fleetWith({ probe: "port" }, { ports: [] })).causes).toMatchObject([
    { path: "spec.template.spec.ports" },
  ]);
});

test("a probe in the wrong place, or without the query port that its game usually has, gets a warning", () => {
  const warnings = (object) => warningsAbout(checkManifest(object).manifest).map(({ message }) => message);
  const metadata = { annotations: annotationsOf({ probe: "port" }) };
  const misplaced = ["has no effect here; move it to spec.template.metadata.annotations"];
  expect(warnings(fleetManifest({}, metadata))).toEqual(misplaced);
  expect(warnings(fleetWith({}, { template: { ...templateSpec().template, metadata } }))).toEqual(misplaced);
  expect(warnings(fleetWith({ probe: "valheim" }))).toEqual([expect.stringContaining("separate port for queries")]);
  expect(warnings(fleetWith({ probe: "valheim", "probe-port": "7654" }))).toEqual([]);
});
