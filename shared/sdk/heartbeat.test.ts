import { EventEmitter } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { HEARTBEAT_MS, keepAlive } from "./heartbeat.ts";

test("a peer is kept while it answers, and ended after three unanswered pings", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const socket = Object.assign(new EventEmitter(), { ping: () => socket.emit("pong"), terminate: vi.fn() });
  keepAlive(socket);
  vi.advanceTimersByTime(20 * HEARTBEAT_MS);
  socket.ping = () => false;
  vi.advanceTimersByTime(3 * HEARTBEAT_MS);
  expect(socket.terminate).not.toHaveBeenCalled();
  vi.advanceTimersByTime(HEARTBEAT_MS);
  expect(socket.terminate).toHaveBeenCalledOnce();
  socket.emit("close");
  expect(vi.getTimerCount()).toBe(0);
});
