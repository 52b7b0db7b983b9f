import { expect, test } from "vitest";
import { State } from "../../../shared/domain/state.ts";
import { decide } from "../../../shared/log/decide.ts";
import { readyServer, World } from "../../../test/support/world.ts";
import { allocate } from "./allocate.ts";
import { explainNoCapacity } from "./explain-no-capacity.ts";

const SERVERS = 50_000;
const NODES = 50;

test("among 50,000 servers, a pick or a refusal looks at a few on each node", () => {
  const world = new World().given(readyServer("model"));
  const model = world.server("model");
  const state = new State("large");
  const seen = new Set();
  const reportNodes = (addresses) => {
    for (let n = 0; n < NODES; n++) world.node(`node-${n}`, addresses, { uid: model.placement.nodeUid });
    for (const node of world.state.all("node")) state.put(node.key, node);
  };
  reportNodes();
  const watched = {
    get(server, field) {
      seen.add(server);
      return server[field];
    },
  };
  // Four in five are Allocated, and all of those but the last are full.
  for (let n = 0; n < SERVERS; n++) {
    const key = `gs/default/s${String(n).padStart(5, "0")}`;
    const nodeName = `node-${n % NODES}`;
    const isReady = n < SERVERS / 5;
    const isLast = n === SERVERS - 1;
    const count = isReady ? n % 61 : 64 - Number(isLast);
    const server = {
      ...model,
      key,
      state: isReady ? "Ready" : "Allocated",
      placement: { ...model.placement, nodeName },
      pod: { ...model.pod, nodeName },
      labels: { fleet: n === 77 ? "rare" : "common" },
      counters: { seats: { count: String(count), capacity: "64" } },
    };
    state.put(key, new Proxy(server, watched));
  }

  const from = (fleet, fields) => ({
    selectors: [{ state: "Ready", matchLabels: { fleet }, matchExpressions: [], ...fields }],
  });
  const withRoom = (minAvailable) => from("common", { state: "Allocated", counters: { seats: { minAvailable } } });
  const whole = (amount) => ({
    ...from("common", { state: "Allocated" }),
    counters: { seats: { action: "Increment", amount } },
    allOrNothing: true,
  });
  const priorities = [{ type: "Counter", key: "seats", order: "Descending" }];
  const cases = [
    [from("common")],
    [from("rare")],
    [from("absent"), "40000 at state, 10000 at labels"],
    [{ ...from("common"), priorities }],
    [{ ...from("common"), priorities, spread: 8 }],
    [withRoom("1")],
    [{ ...withRoom("1"), priorities }],
    [withRoom("2"), '10000 at state, 40000 at counter "seats"'],
    [whole("1")],
    [whole("2"), "10000 at state, 40000 at all-or-nothing"],
  ];
  const check = (fields, explanation) => {
    for (const scheduling of ["Packed", "Distributed"]) {
      const input = { namespace: "default", scheduling, ...fields };
      const answer = () =>
        decide(state, allocate, input, { id: "c", by: "test", now: 0 }).commit
          ? undefined
          : explainNoCapacity(state, input);
      // The first request of its kind sorts the candidates.
      answer();
      seen.clear();
      expect(answer()?.split(" lost ")[1]).toBe(explanation);
      expect(seen.size, JSON.stringify(input)).toBeLessThan(NODES * 30);
    }
  };
  for (const [fields, explanation] of cases) check(fields, explanation);
  reportNodes({ InternalIP: "10.0.0.1" });
  for (const [fields, explanation] of cases) check(fields, explanation);
  reportNodes({ ExternalIP: "198.51.100.9" });
  check(from("common"), "40000 at state, 1 at labels, 9999 at address or pod standing");
});
