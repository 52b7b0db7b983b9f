import { expect, test } from "vitest";
import { gameServerView } from "../../../../shared/domain/views.ts";
import { readyServer, World } from "../../../../test/support/world.ts";
import { parseCondition } from "../commands/wait-condition.ts";
import { viewRows } from "../tables.ts";
import { cellsOf, parseColumns, sortedBy } from "./columns.ts";
import { addRecent, describeObject } from "./describe.ts";
import { diffObjects } from "./diff.ts";
import { parseTemplate, renderTemplate } from "./template.ts";

const MAX = 2n ** 63n - 1n;
const OBJECT = {
  kind: "GameServer",
  metadata: { name: "a", labels: { "agones.dev/fleet": "x" } },
  status: {
    big: MAX,
    none: null,
    map: { b: 1, a: true },
    ports: [{ name: "d", port: 7000 }, { name: "e", port: 7001 }, { port: 7002 }],
    rooms: [{ size: MAX }, { size: MAX - 1n }, { size: 5 }, { size: -MAX }],
  },
};
const render = (template) => renderTemplate(parseTemplate(template), OBJECT);

test.each([
  ["{.status.big} {.status.none}", "9223372036854775807 null"],
  ["{.status.map}{.status.ports[*].port}", '{"a":true,"b":1}7000 7001 7002'],
  ["{.status.ports[-1].port}|{.status.ports[0:2].port}|{.status.ports[0,2].port}", "7002|7000 7001|7000 7002"],
  ["{.absent.x}|{.constructor}|{.kind.length}|{.status.none[0]}", "|||"],
  ['{.status.ports[?(@.name!="d")].port}', "7001"],
  ["{.status.ports[?(@.port > 7000)].port}", "7001 7002"],
  ["{.status.ports[?(@.name)].port}", "7000 7001"],
  ["{.status.ports[?(@.name=='})]')].port}", ""],
  ["{..port}", "7000 7001 7002"],
  ["{.metadata.labels.agones\\.dev/fleet}{.metadata.labels['agones\\.dev/fleet']}{.metadata.labels.*}", "xxx"],
  ["{.status.ports[0]['name','port']}", "d 7000"],
  ['{range .status.ports[*]}{.port}{"\\t"}{@.name}{"\\n"}{end}.', "7000\td\n7001\te\n7002\t\n."],
  ["{range .status}{range .ports[0:2]}{.name}{end}!", "de!"],
  ['.kind\\n{"{}"}', ".kind\\n{}"],
  ["{.status.rooms[?(@.size==9223372036854775806)]}", '{"size":9223372036854775806}'],
  ["{.status.rooms[?(@.size<9223372036854775807)].size}", "9223372036854775806 5 -9223372036854775807"],
])("the template %s", (template, expected) => expect(render(template)).toBe(expected));

test.each([
  ["{.status.ports[3]}", "array index out of bounds: index 3, length 3"],
  ["{.kind", "unclosed action"],
  ["{end}", "no {range}"],
  ["{metadata.name}", "a path looks like"],
  ["{.status.ports[(@.length-1)]}", "not a valid path"],
  ["{.status.ports[?(@.port==process.exit)]}", "is not a path from @"],
])("the template %s is refused", (template, cause) => expect(() => render(template)).toThrow(cause));

test("custom columns take relaxed paths, and sorting is exact", () => {
  const columns = parseColumns("A:metadata.name,B:{.status.ports[0,1].port},C:.status.ports[9],D:.status.big");
  expect(columns.map(({ heading }) => heading)).toEqual(["A", "B", "C", "D"]);
  expect(cellsOf(columns, OBJECT)).toEqual(["a", "7000,7001", "<none>", String(MAX)]);
  expect(() => parseColumns("NAME")).toThrow("HEADING:PATH");
  const sizes = sortedBy([...OBJECT.status.rooms, {}], ".size").map(({ size }) => size);
  expect(sizes).toEqual([undefined, -MAX, 5, MAX - 1n, MAX]);
});

test("the conditions of wait", () => {
  const fleet = { kind: "Fleet", status: { conditions: [{ type: "Available", status: "False" }] } };
  const isMet = (text, view) => parseCondition(text).isMet(view);
  expect(["available", "Available=false", "Other=false"].map((text) => isMet(`condition=${text}`, fleet))).toEqual([
    false,
    true,
    false,
  ]);
  expect(isMet('jsonpath={.status.conditions[?(@.type=="Available")].status}=False', fleet)).toBe(true);
  const paths = [
    `'{.status.big}'=${MAX}`,
    `.status.big=${MAX - 1n}`,
    "{.status.map}",
    "{.status.none}",
    "{.status.ports[7]}",
  ];
  expect(paths.map((text) => isMet(`jsonpath=${text}`, OBJECT))).toEqual([true, false, true, false, false]);
  expect(() => isMet("jsonpath={.status.ports[*].port}=7000", OBJECT)).toThrow("more than one");
  expect(() => parseCondition("ready")).toThrow("--for takes");
});

function serverView(name, options = {}) {
  return gameServerView(new World().given(readyServer(name, options)).server(name));
}

test("players come from a counter, a list or tracking, in a column after the released ones", () => {
  const specs = [
    { counters: { players: { count: "3", capacity: String(MAX) } } },
    { lists: { players: { values: ["a", "b"], capacity: "4" } } },
    { players: { initialCapacity: "8" } },
    {},
  ];
  const views = specs.map((spec) => serverView("a", { spec }));
  const released = ["NAME", "STATE", "ADDRESS", "PORT", "NODE", "AGE"];
  expect(viewRows(views, { nowMs: 0 }).map((row) => row[6])).toEqual(["PLAYERS", `3/${MAX}`, "2/4", "0/8", "<none>"]);
  expect(viewRows(views.slice(3), { nowMs: 0 })[0]).toEqual(released);
  const [headings] = viewRows(views, { nowMs: 0, isWatch: true, showLabels: true });
  expect(headings).toEqual([...released, "REASON", "PLAYERS", "LABELS"]);
});

test("a description keeps users' text on its line, and a busy counter does not push out other events", () => {
  const view = serverView("a", {
    annotations: { note: "x\nKind: \x1b[2J" },
    spec: { counters: { myRooms: { count: "1", capacity: "2" } } },
  });
  const recent = [];
  const event = (type, fields) => ({
    type,
    entity: "gs/default/a",
    time: new Date(0).toISOString(),
    by: "test",
    ...fields,
  });
  addRecent(recent, event("Readied"));
  for (let count = 1; count <= 50; count++) {
    addRecent(recent, event("CounterChanged", { name: "myRooms", count, capacity: 99 }));
    addRecent(recent, event("MetadataChanged"));
  }
  const text = describeObject(view, recent, 5_000);
  expect(text).toContain("Annotations:  note: x\\u000aKind: \\u001b[2J\n");
  expect(text).toContain("  Counters:\n    myRooms:\n      Capacity:  2\n");
  expect(text).toMatch(
    /Readied .*\n.*CounterChanged +5s \(x50\) +test +Counter myRooms is 50 of 99\n.*MetadataChanged.*$/,
  );
});

test("a diff ignores the order of keys, and gives up on aligning thousands of changes", async () => {
  const withLabels = (labels) => serverView("a", { labels });
  expect(await diffObjects(withLabels({ a: "1", b: "2" }), withLabels({ b: "2", a: "1" }))).toBe("");
  const many = (value) =>
    withLabels(Object.fromEntries(Array.from({ length: 1_001 }, (_, index) => [`k${index}`, value])));
  const patch = await diffObjects(many("old"), many("new"));
  expect(patch).toMatch(/\n@@ -1,(\d+) \+1,\1 @@\n-apiVersion.*\n- {4}k7: old\n.*\n\+ {4}k7: new\n/s);
});
