import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { systemClock } from "../../../shared/support/clock.ts";
import { defaultServer, LocalSdk } from "./local-sdk.ts";

test.each([
  [{ kind: "label", key: "a", value: "b" }, "Ready"],
  [{ kind: "reserve", seconds: "0" }, "Reserved"],
  [{ kind: "allocate" }, "Allocated"],
])("a reservation that is followed by %j ends as %s", async (request, state) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const sdk = new LocalSdk(defaultServer("1234", 0), systemClock, pino({ level: "silent" }));
  await sdk.change({ kind: "reserve", seconds: "5" });
  await sdk.change(request);
  vi.advanceTimersByTime(5_000);
  expect((await sdk.read()).status.state).toBe(state);
});
