// What the tests of faults under load have in common.
import { setTimeout as delay } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";

/** Loops that run until `stop`, or the test's end. One that throws ends, and adds to `complaints`. */
export function clientLoops(complaints) {
  const loops = [];
  let stopped = false;
  let serial = 0;
  const nextNumber = () => ++serial;

  /** `step` is given a number that no other has, and the time. */
  function repeat(step, paceMs) {
    const loop = async () => {
      for (; !stopped; await delay(paceMs)) await step(nextNumber(), Date.now());
    };
    loops.push(loop().catch((error) => complaints.push(error.message)));
  }

  async function stop() {
    stopped = true;
    await Promise.all(loops);
  }
  onTestFinished(stop);
  return { repeat, nextNumber, stop };
}

/** `recover` waits until `stalled(sinceMs)` names nothing. `times` is printed at the test's end, and never judged. */
export function timedRecoveries(stalled, interval) {
  const times = [];
  onTestFinished(() => console.log(`Seconds until every client is served again:\n${times.join("\n")}`));
  async function recover(fault, begin) {
    const sinceMs = Date.now();
    await begin();
    await expect.poll(() => stalled(sinceMs), { message: fault, interval }).toEqual([]);
    times.push(`${((Date.now() - sinceMs) / 1000).toFixed(1).padStart(5)}  ${fault}`);
  }
  return { times, recover };
}
