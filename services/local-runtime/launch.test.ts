import { expect, test } from "vitest";
import { omissions } from "../../shared/local/images.ts";
import { readyServer, World } from "../../test/support/world.ts";
import { commandOf, launchOf } from "./launch.ts";

const pod = {
  podUid: "p",
  podIp: "127.0.0.1",
  nodeName: "node-2",
  hostIp: "127.0.1.2",
  sidecarPorts: { grpc: 1, http: 2 },
};
function launch(container) {
  const spec = { template: { spec: { containers: [{ name: "game", command: ["game"], ...container }] } } };
  return launchOf(new World().given(readyServer("one", { spec })).server("one"), {}, pod);
}

test.each([
  [{ image: "host:5000/game:2" }, ["exact", "two words"]],
  [{ image: "host:5000/game:3", args: ["-v"] }, ["any", "tag", "-v"]],
  [{ image: "host:5000/game:2@sha256:ab" }, ["exact", "two words"]],
  [{ image: "host:5000/game" }, ["any", "tag"]],
  [{ image: "host:5000/game", command: ["own"], args: ["-v"] }, ["own", "-v"]],
  [{ image: "host:5000/other" }, undefined],
  [{ image: "constructor" }, undefined],
])("the command of %j", (container, command) => {
  const images = { host: "wrong", "host:5000/game": " any  tag ", "host:5000/game:2": ["exact", "two words"] };
  expect(commandOf({ name: "game", ...container }, images)).toEqual(command);
});

test("variables see those before them, and the runtime's ports win", () => {
  const field = (name, fieldPath) => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  const env = [
    { name: "PORT", value: "7654" },
    field("NAME", "metadata.name"),
    { name: "WHO", value: "$(NAME)@$(NODE)" },
    field("NODE", "spec.nodeName"),
    { name: "KEY", valueFrom: { secretKeyRef: { name: "s", key: "k" } } },
  ];
  expect(launch({ env, args: ["$(PORT)", "$$(PORT)", "$(NODE)$(KEY)"] })).toEqual({
    command: ["game", "7000", "$(PORT)", "node-2$(KEY)"],
    variables: {
      AGONES_SDK_GRPC_PORT: "1",
      AGONES_SDK_HTTP_PORT: "2",
      PORT: "7000",
      NAME: "one",
      WHO: "one@$(NODE)",
      NODE: "node-2",
    },
  });
  const game = { name: "game", env };
  expect(omissions({ spec: { containers: [game, { name: "logs" }] } }, game)).toEqual([
    expect.stringContaining('container "logs" is not run'),
    expect.stringContaining('variable "KEY" is not set'),
  ]);
});

test("references that double at each step are refused", () => {
  const env = Array.from({ length: 60 }, (_, step) => ({ name: `V${step + 1}`, value: `$(V${step})$(V${step})` }));
  expect(() => launch({ env })).toThrow("more than 128 KiB");
});
