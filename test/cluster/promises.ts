// Holds the log and Kubernetes to what the clients of load.ts were told.
import { expect } from "vitest";
import { cli, eventually, servers } from "./support.ts";

const nameOf = ({ metadata }) => metadata.name;

/** The writes that these objects do not show, nor a later write of the same key. */
export const lacking = (writes, objects) =>
  writes.filter(({ name, key, value }) => {
    const shown = objects.find((each) => nameOf(each) === name)?.metadata.labels[key];
    return shown === undefined || Number(shown) < Number(value);
  });

export const loggedServers = async (namespace) =>
  JSON.parse((await cli("get", "gs", "-n", namespace, "-o", "json")).stdout).items;

/** Call it once the load has stopped. `states` has the state of each server that was not shut down. */
export async function expectPromisesKept(namespace, told, states) {
  expect(told.complaints).toEqual([]);
  const writes = told.writes.filter(({ name }) => !told.shutDown.includes(name));
  for (const read of [loggedServers, servers]) {
    await eventually(async () => {
      const objects = await read(namespace);
      const shown = Object.fromEntries(objects.map((each) => [nameOf(each), each.status.state]));
      return { lost: lacking(writes, objects), states: shown };
    }).toMatchObject({ lost: [], states });
  }

  // The log's history also has the labels that were written over, and the servers that are gone.
  const events = (await cli("events", "-n", namespace, "-o", "json")).stdout.split("\n");
  const timesIn = (lines, { name = "", key, value }) =>
    lines.filter((line) => line.includes(name) && line.includes(`"${key}":"${value}"`)).length;
  expect(told.writes.filter((write) => timesIn(events, write) === 0)).toEqual([]);
  const allocated = events.filter((line) => line.includes('"type":"Allocated"'));
  const allocations = told.writes.filter(({ by }) => by === "allocation");
  expect(allocations.filter((allocation) => timesIn(allocated, allocation) !== 1)).toEqual([]);
  expect([...allocations, ...told.failures].filter(({ key, value }) => timesIn(allocated, { key, value }) > 1)).toEqual(
    [],
  );

  const verified = await cli("replay", "--verify");
  expect(verified.code, verified.stdout + verified.stderr).toBe(0);
}

/** What the matchmakers saw from `sinceMs` until now, as a line to print. */
export function serviceSince(told, sinceMs) {
  const answered = told.writes.filter(({ answeredMs }) => answeredMs >= sinceMs);
  const longestMs = Math.max(0, ...answered.map(({ askedMs, answeredMs }) => answeredMs - askedMs));
  const failures = told.failures.filter(({ askedMs }) => askedMs >= sinceMs);
  const causes = [...new Set(failures.map(({ code, message }) => `\n    ${code} ${message}`))].join("");
  const seconds = (ms) => (ms / 1000).toFixed(1);
  return (
    `${seconds(Date.now() - sinceMs)} s, ${answered.length} allocations, the slowest in ${seconds(longestMs)} s, ` +
    `and ${failures.length} failures${causes}`
  );
}
