// Clients that go on through every fault, and keep their own record of what they were told.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { expect, onTestFinished, vi } from "vitest";
import { clientLoops } from "../support/under-faults.ts";
import { fromFleet, grpcMatchmaker, kubectl, NO_CAPACITY, play } from "./support.ts";

/** Never sent again: a second READY could free the next caller's match. */
const tell = (match, text) => play(match, text, { tries: 1, resendMs: 60_000 });
const order = async (match, text) => expect(await tell(match, text), match.gameServerName).toBe(`ACK: ${text}`);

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
 * Each of `told.writes` is a label with a key of its own, so that no later one hides its loss. Its `by` is
 * "allocation", "game" or "user", and its `askedMs` is when the request was made.
 */
export async function startLoad(namespace) {
  const allocateByGrpc = await grpcMatchmaker(namespace);
  const told = { writes: [], shutDown: [], complaints: [] };
  const { repeat, nextNumber, stop } = clientLoops(told.complaints);
  /** The servers that were handed out and have not been given back. */
  const held = new Set();

  /** Resolves with the reply, if a server was free, once its game knows. */
  async function allocate(fleet) {
    const [key, askedMs] = [`ticket-${nextNumber()}`, Date.now()];
    const { code, message, reply } = await allocateByGrpc({
      ...fromFleet(fleet),
      metadata: { labels: { [key]: "yes" } },
    });
    if (code === NO_CAPACITY) return undefined;
    expect(code, message).toBe(0);
    const name = reply.gameServerName;
    if (held.has(name)) told.complaints.push(`${name} was handed out twice`);
    held.add(name);
    told.writes.push({ by: "allocation", name, key, askedMs });
    await vi.waitFor(async () => expect(await tell(reply, "GAMESERVER")).toContain(`"${key}"`), 60_000);
    return reply;
  }

  async function setLabel(match, number, askedMs) {
    await order(match, `LABEL turn-${number} yes`);
    told.writes.push({ by: "game", name: match.gameServerName, key: `agones.dev/sdk-turn-${number}`, askedMs });
  }

  return {
    told,
    stop,
    /** A match that lasts, in which the game sets one label after another. */
    async startMatch(fleet) {
      const match = await allocate(fleet);
      repeat((number, askedMs) => setLabel(match, number, askedMs), 600);
      return match;
    },
    /** One short match after another, each of which gives its server back. */
    startMatchmaker(fleet) {
      repeat(async (number, askedMs) => {
        const match = await allocate(fleet);
        if (!match) return;
        await setLabel(match, number, askedMs);
        expect(JSON.parse(await tell(match, "GAMESERVER")).status.state, match.gameServerName).toBe("Allocated");
        held.delete(match.gameServerName);
        await order(match, "READY");
      }, 500);
    },
    /** Labels these servers' objects in turn, whatever state those show. */
    startUser(names) {
      let turn = 0;
      repeat(async (number, askedMs) => {
        const [name, key] = [names[turn++ % names.length], `edit-${number}`];
        await kubectl("label", "gameserver", name, "-n", namespace, `${key}=yes`);
        told.writes.push({ by: "user", name, key, askedMs });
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
