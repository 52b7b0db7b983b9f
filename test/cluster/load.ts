// Clients that go on through every fault, and keep their own record of what they were told.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { expect, onTestFinished, vi } from "vitest";
import { clientLoops } from "../support/under-faults.ts";
import { fromFleet, kubectl, NO_CAPACITY, play } from "./support.ts";

/** Never sent again: a second READY could free the next caller's match. */
const tell = (match, text) => play(match, text, { tries: 1, resendMs: 60_000 });
const order = async (match, text) => expect(await tell(match, text), match.gameServerName).toBe(`ACK: ${text}`);

/** A server holds a thousand labels at most, so each kind of client uses this many keys in turn. */
const KEYS = 100;
const PACE_MS = 600;

/** Whether a game's answer to GAMESERVER has this label. */
export const shows = (answer, { key, value }) => answer.includes(JSON.stringify([key, value]));

/** Every UID that a pod of each name has had from now on. */
export function watchPodUids(namespace) {
  const columns = "custom-columns=:metadata.name,:metadata.uid";
  const child = spawn("kubectl", ["get", "pods", "-n", namespace, "--watch", "--no-headers", "-o", columns]);
  onTestFinished(() => void child.kill());
  const uids = new Map();
  createInterface(child.stdout).on("line", (line) => {
    const [name, uid] = line.split(/ +/);
    uids.set(name, new Set(uids.get(name)).add(uid));
  });
  return uids;
}

/**
 * Each of `told.writes` is a label whose `value` is a number that rises with each use of its `key`. Its `by` is
 * "allocation", "game" or "user", and its `askedMs` is when the request was made. `told.failures` are the allocations
 * that were answered with an error.
 */
export function startLoad(namespace, allocateByGrpc) {
  const told = { writes: [], failures: [], shutDown: [], complaints: [] };
  const { repeat, stop } = clientLoops(told.complaints);
  /** The servers that were handed out and have not been given back. */
  const held = new Set();

  // The log keeps the tickets of earlier tests in this namespace, so these must have other numbers.
  const counts = { ticket: Date.now(), turn: 0, edit: 0 };
  function nextLabel(kind) {
    const number = counts[kind]++;
    return { key: `${kind}-${number % KEYS}`, value: String(number) };
  }

  /** Resolves with the reply, if a server was free, once its game knows. */
  async function allocate(fleet) {
    const ticket = nextLabel("ticket");
    const askedMs = Date.now();
    const { code, message, reply } = await allocateByGrpc({
      ...fromFleet(fleet),
      metadata: { labels: { [ticket.key]: ticket.value } },
    });
    if (code === NO_CAPACITY) return undefined;
    if (code !== 0) {
      told.failures.push({ ...ticket, askedMs, code, message });
      return undefined;
    }
    const name = reply.gameServerName;
    if (held.has(name)) told.complaints.push(`${name} was handed out twice`);
    held.add(name);
    told.writes.push({ by: "allocation", name, ...ticket, askedMs, answeredMs: Date.now() });
    await vi.waitFor(async () => expect(shows(await tell(reply, "GAMESERVER"), ticket), name).toBe(true), 60_000);
    return reply;
  }

  async function setLabel(match) {
    const { key, value } = nextLabel("turn");
    const askedMs = Date.now();
    await order(match, `LABEL ${key} ${value}`);
    told.writes.push({ by: "game", name: match.gameServerName, key: `agones.dev/sdk-${key}`, value, askedMs });
  }

  return {
    told,
    stop,
    /** A match that lasts, in which a player is answered and the game sets one label after another. */
    async startMatch(fleet) {
      const match = await allocate(fleet);
      expect(match, JSON.stringify(told.failures)).toBeDefined();
      repeat(() => setLabel(match), PACE_MS);
      repeat(
        async (turn) => expect(await play(match, `turn ${turn}`, { tries: 5 })).toBe(`ACK: turn ${turn}`),
        PACE_MS,
      );
      return match;
    },
    /** One short match after another, each of which gives its server back. */
    startMatchmaker(fleet) {
      repeat(async () => {
        const match = await allocate(fleet);
        if (!match) return;
        await setLabel(match);
        expect(JSON.parse(await tell(match, "GAMESERVER")).status.state, match.gameServerName).toBe("Allocated");
        held.delete(match.gameServerName);
        await order(match, "READY");
      }, PACE_MS);
    },
    /** Gives back those of these servers that an allocation took although it was answered with an error. */
    startSweeper(servers) {
      const swept = new Set();
      repeat(async () => {
        for (const server of told.failures.length > 0 ? servers : []) {
          const seen = await tell(server, "GAMESERVER");
          const taker = told.failures.find((failure) => !swept.has(failure) && shows(seen, failure));
          if (!taker) continue;
          swept.add(taker);
          await order(server, "READY");
        }
      }, PACE_MS);
    },
    /** Labels these servers' objects in turn, whatever state those show. */
    startUser(names) {
      let turn = 0;
      repeat(async (_, askedMs) => {
        const name = names[turn++ % names.length];
        const { key, value } = nextLabel("edit");
        await kubectl("label", "gameserver", name, "-n", namespace, "--overwrite", `${key}=${value}`);
        told.writes.push({ by: "user", name, key, value, askedMs });
      }, 400);
    },
    /** A match whose game shuts down, so that one pod has to go and another to come. */
    async useUp(fleet) {
      const match = await allocate(fleet);
      await order(match, "SHUTDOWN");
      told.shutDown.push(match.gameServerName);
    },
  };
}
