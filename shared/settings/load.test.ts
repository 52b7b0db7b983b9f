import { expect, test } from "vitest";
import { loadSettings } from "./load.ts";

test("a flag beats a variable, and a variable beats the file", () => {
  const settings = loadSettings({
    file: { name: "m.yaml", content: { api: { port: 1, host: "::1" }, "gateway.port": 1, log: null } },
    environment: { MATCHYARD_API_PORT: "2", MATCHYARD_GATEWAY_PORT: "2" },
    assignments: ["api.port=3", "api.token=007=#x"],
  });
  expect(settings).toMatchObject({ "api.host": "::1", "gateway.port": 2, "api.port": 3, "api.token": "007=#x" });
});

test("a file may quote a number or leave a setting empty", () => {
  const content = { api: { port: "9000", host: null } };
  expect(loadSettings({ file: { name: "m.yaml", content } })).toMatchObject({
    "api.port": 9000,
    "api.host": "127.0.0.1",
  });
});

test("a map is set whole or by entry", () => {
  const key = "gameservers.additionalPortRanges";
  const settings = loadSettings({ assignments: [`${key}={a: [1, 2]}`, `${key}.b.c=[3, 4]`] });
  expect(settings[key]).toEqual({ a: [1, 2], "b.c": [3, 4] });
});

test.each([
  [{ assignments: ["api.prot=1"] }, "--set: unknown setting api.prot; did you mean api.port?"],
  [{ assignments: ["minPort=1"] }, "did you mean gameservers.minPort?"],
  [{ assignments: ["constructor=1"] }, "--set: unknown setting constructor"],
  [{ assignments: ["api.port"] }, "--set takes KEY=VALUE"],
  [{ environment: { MATCHYARD_API_PORT: "70000" } }, "MATCHYARD_API_PORT: api.port: Too big"],
  [{ file: { name: "m.yaml", content: { api: { port: "x" } } } }, "m.yaml: api.port: Invalid input: expected number"],
])("%o is refused with its source", (sources, message) => {
  expect(() => loadSettings(sources)).toThrow(message);
});
