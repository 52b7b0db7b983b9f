import { expect, test } from "vitest";
import { headerWith, readEdits, withoutHeader } from "./commands/edit-file.ts";
import { parseChanges } from "./commands/metadata.ts";
import { completionLines } from "./completion.ts";
import { inWholeLines, MAX_LINE_BYTES, shownSafely } from "./game-text.ts";
import { buildProgram } from "./program/program.ts";
import { inCommanderSpelling } from "./program/spellings.ts";
import { changesTo } from "./watch.ts";

const program = buildProgram({ version: "", description: "" });

async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

test.each([
  [
    "-n=a get gs -o=jsonpath={.a} -l=a=b --watch=true --show-labels=false",
    "-n a get gs -o jsonpath={.a} -l a=b --watch",
  ],
  ["label --dry-run gs a b=c", "label --dry-run=client gs a b=c"],
  ["apply --dry-run server", "apply --dry-run server"],
  ["get gs -l -o=x -- -o=y", "get gs -l -o=x -- -o=y"],
  ["rollout status fleet/a --watch=false", "rollout status fleet/a --watch=false"],
])("kubectl's spelling %s", (typed, expected) => {
  expect(inCommanderSpelling(program, typed.split(" ")).join(" ")).toBe(expected);
});

test("the changes of label and annotate", () => {
  const { subjects, patch } = parseChanges(["gs", "a", "k=v=w-", "empty=", "gone-"]);
  expect([subjects, Object.fromEntries(patch)]).toEqual([["gs", "a"], { k: "v=w-", empty: "", gone: null }]);
  expect(() => parseChanges(["gs", "a"])).toThrow("at least one change");
  expect(() => parseChanges(["gs", "k=v", "a"])).toThrow("objects go before");
  expect(() => parseChanges(["gs/a", "k=v", "k-"])).toThrow("both set and removed");
});

test.each([
  ["cor", ["cordon", ":4"]],
  ["rollout un", ["undo", ":4"]],
  ["get --show", ["--show-labels", ":4"]],
  ["get gs --names", ["--namespace", ":4"]],
  ["get fleet", ["fleets", "fleetautoscalers", ":4"]],
  ["scale ", ["fleets", "gameserversets", ":4"]],
  ["-n eu describe gs ", ["gs-of-eu", ":4"]],
  ["delete fleet/", ["fleet/fleet-of-default", ":4"]],
  ["logs -f --namespace=eu ", ["gs-of-eu", ":4"]],
  ["get nonsense ", [":4"]],
  ["get gs -o cus", ["custom-columns=", ":6"]],
  ["get gs --output=y", ["yaml", ":4"]],
  ["apply -f ", [":0"]],
  ["completion z", ["zsh", ":4"]],
])("completing `%s`", async (line, expected) => {
  const list = async (kind, namespace) => [{ name: `${kind}-of-${namespace}` }, { name: "$(not a name)" }];
  const lines = await completionLines(program, line.split(" "), list);
  expect(lines.map((text) => text.split("\t")[0])).toEqual(expected);
});

test("output is made safe for a terminal, wherever its chunks end", async () => {
  const bytes = Buffer.from("é\tok\r\n\x1b]0;title\x07\u009b2J\rover\r");
  const shown = await collect(shownSafely([...bytes].map((byte) => Buffer.of(byte))));
  expect(shown.join("")).toBe("é\tok\n\\u001b]0;title\\u0007\\u009b2J\\u000dover\\u000d");
});

test("lines are held back until they are whole, but not without bound", async () => {
  const chunks = ["a", "b\n\nc", "x".repeat(MAX_LINE_BYTES), "\xff"].map((text) => Buffer.from(text, "latin1"));
  const lines = (await collect(inWholeLines(chunks, "> "))).map((chunk) => chunk.toString("latin1"));
  expect(lines.map((text) => text.replace(/x+/, "X"))).toEqual(["> ab\n> \n", "> cX\n", "> \xff\n"]);
});

test("a watch that resumes gives only what differs", async () => {
  const line = (type, uid, state) => JSON.stringify({ type, object: { metadata: { uid }, state } });
  const synced = '{"type":"SYNCED"}';
  const known = new Map();
  await collect(changesTo(known, [...["same", "changed", "gone"].map((uid) => line("ADDED", uid, 1)), synced]));
  const again = [line("ADDED", "same", 1), line("ADDED", "changed", 2), line("ADDED", "new", 1), synced];
  const events = (await collect(changesTo(known, again))).map(({ type, object }) => `${type} ${object?.metadata.uid}`);
  expect(events).toEqual(["MODIFIED changed", "ADDED new", "DELETED gone", "SYNCED undefined"]);
});

test("an edited file may drop fixed fields but not change them, and its faults name the right line", () => {
  const view = { kind: "Fleet", metadata: { name: "a", namespace: "default", uid: "u" }, spec: {}, status: { n: 1 } };
  const read = (text) => readEdits([view], Buffer.from(text), "edit.yaml");
  expect(read("kind: Fleet\r\nmetadata: {name: a}\r\nspec: {replicas: 2}")).toEqual([
    { view, edited: { spec: { replicas: 2 } } },
  ]);
  expect(() => read("kind: Fleet\nmetadata: {name: a}\nstatus: {n: 2}")).toThrow("status cannot be changed");
  expect(() => read("kind: Fleet\nmetadata: {name: b}")).toThrow("is not being edited");
  const file = `${headerWith(["edit.yaml: line 2: bad"])}first\nsecond\n`;
  expect(file.split("\n")[Number(/line (\d+)/.exec(file)[1]) - 1]).toBe("second");
  expect(String(withoutHeader(Buffer.from(`\ufeff${file}`)))).toBe("first\nsecond\n");
});
