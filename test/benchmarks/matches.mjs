// Searches among a million matches. They are played within minutes, so the newest 1/168 stand for a week's last hour.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { emit } from "../../dist/shared/domain/rule.js";
import { Bucket, MATCH_BUCKET } from "../../dist/shared/log/bucket.js";
import { gapsOf } from "../../dist/shared/log/match-ranges.js";
import { MatchSegments } from "../../dist/shared/log/match-segments.js";
import { cpuSeconds, megabytes, Stack, slowestCall, timed, until } from "./stack.mjs";

const SERVERS = 1_000;
const ROUNDS = 1_000;
const ROUNDS_IN_AN_HOUR = Math.ceil(ROUNDS / (7 * 24));
/** Unchecked, matches would end six times faster than an allocator can begin them, and the index would get gaps. */
const ROUNDS_AHEAD_OF_INDEX = 15;

const emitAll = { name: "benchmark", version: 1, decide: (_state, events) => emit(...events) };

/** In each round every server hosts one match. Returns a label from the first round and one from the last hour. */
async function play({ reader, writer, nats, logger }, archivist) {
  const keys = [...reader.state.all("gs")].map(({ key }) => key);
  const commit = (events) => writer.commit(emitAll, events, { timeoutMs: 120_000 });
  const segments = new MatchSegments(nats, logger);
  const due = { after: 0, through: 0 };
  const played = {};
  for (let round = 0; round < ROUNDS; round++) {
    if (round % ROUNDS_AHEAD_OF_INDEX === 0) {
      await until(async () => gapsOf(due, await segments.list(reader.state.logId)).length === 0, "the index");
      due.through = reader.state.position;
    }
    const labels = keys.map(() => ({ match: randomUUID(), mode: "duel" }));
    await commit(keys.map((entity, index) => ({ type: "Allocated", entity, via: "allocator", labels: labels[index] })));
    await commit(keys.map((entity) => ({ type: "Readied", entity, call: { session: "game", number: round + 1 } })));
    if (round === 0) played.oldest = labels[0].match;
    if (round === ROUNDS / 4) played.earlierMegabytes = megabytes(archivist.pid, "VmHWM");
    if (round === ROUNDS - ROUNDS_IN_AN_HOUR) {
      played.hourOld = labels[0].match;
      played.hourStart = new Date(reader.state.timeMs).toISOString();
    }
  }
  return played;
}

async function search(api, token, query) {
  const items = [];
  let cursor = "";
  do {
    const url = `${api}/v1/matches?${new URLSearchParams({ ...query, continue: cursor })}`;
    const page = await (await fetch(url, { headers: { authorization: `Bearer ${token}` } })).json();
    items.push(...page.items);
    cursor = page.continue;
  } while (cursor && items.length < (query.limit ?? Infinity));
  return items;
}

export const millionMatches = () =>
  Stack.with(async (stack) => {
    const services = await Promise.all(["lifecycle", "fleet"].map(stack.serve));
    await stack.fill("arena", SERVERS);
    await Promise.all(services.map(({ stop }) => stop()));
    // A record here holds a thousand calls, so snapshots come after fewer records.
    stack.settings["archivist.snapshotRecords"] = 100;
    stack.settings["archivist.retentionBytes"] = 4e9;
    const archivist = await stack.serve("archivist");
    const played = await stack.joined((context) => play(context, archivist));
    await stack.settle();
    const indexBytes = await stack.joined(({ nats }) => new Bucket(nats, { name: MATCH_BUCKET }).bytes());

    const { pid, endpoints } = await stack.serve("api");
    const started = megabytes(pid, "VmRSS");
    const token = stack.settings["api.token"];
    const timeSearch = (query, count) =>
      timed(async () => assert.equal((await search(endpoints.api, token, query)).length, count));
    const hourMs = await timeSearch({ since: played.hourStart, labelSelector: `match=${played.hourOld}` }, 1);
    const hourPageMs = await timeSearch({ since: played.hourStart, limit: 1_000 }, 1_000);
    let labelMs;
    const cpuBefore = cpuSeconds(pid);
    const slowestCallMs = await slowestCall(`${endpoints.api}/v1/nodes/node-9`, token, async () => {
      labelMs = await timeSearch({ labelSelector: `match=${played.oldest}` }, 1);
    });
    return {
      hourMs,
      hourPageMs,
      labelMs,
      labelCpuSeconds: cpuSeconds(pid) - cpuBefore,
      slowestCallMs,
      indexMegabytes: indexBytes / 2 ** 20,
      api: { started, peak: megabytes(pid, "VmHWM") },
      archivist: { earlier: played.earlierMegabytes, peak: megabytes(archivist.pid, "VmHWM") },
    };
  });
