import { expect, test } from "vitest";
import { LogDamagedError, NewerFormatError, UnavailableError } from "../../shared/log/errors.ts";
import { VirtualClock } from "../../test/simulation/virtual-clock.ts";
import { ELECTION_WITHIN_MS, retryDuringElection } from "./election.ts";

test.each([
  [UnavailableError, 9_000, "read", 9_000],
  [UnavailableError, 60_000, "failed", ELECTION_WITHIN_MS],
  [NewerFormatError, 9_000, "failed", 0],
  [LogDamagedError, 9_000, "failed", 0],
])("with %o for %i ms, it has %s after %i ms", async (ErrorClass, lastsMs, outcome, afterMs) => {
  const clock = new VirtualClock(0);
  const read = () => (clock.now() < lastsMs ? Promise.reject(new ErrorClass("failed")) : Promise.resolve("read"));
  const ended = retryDuringElection(clock, new AbortController().signal, read)
    .catch(({ message }) => message)
    .then((text) => [text, clock.now()]);
  await clock.runFor(60_000, () => {});
  expect(await ended).toEqual([outcome, afterMs]);
});
