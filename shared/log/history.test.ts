import { expect, test } from "vitest";
import { MemoryLog } from "../../test/support/memory-log.ts";
import { FeedBrokeError } from "./errors.ts";
import { readRecords } from "./history.ts";
import { encodeRecord } from "./record.ts";

async function logOf(count) {
  const log = new MemoryLog();
  // Large enough that the range takes several batches.
  const padding = " ".repeat(900_000);
  for (let n = 1; n <= count; n++)
    await log.append(`r${n}`, encodeRecord({ format: 1, log: "memory", id: `r${n}` }, [padding]));
  return log;
}

async function positions(log, range) {
  const seen = [];
  for await (const record of readRecords(log, range)) seen.push(record.position);
  return seen;
}

test("a range is read once, in order, and ends without waiting for more", async () => {
  const log = await logOf(14);
  expect(await positions(log, { from: 2, through: 13 })).toEqual([2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13]);
  expect(await positions(log, { from: 15, through: 14 })).toEqual([]);
});

test("a trimmed record is an error", async () => {
  const log = await logOf(3);
  await log.trim(2);
  await expect(positions(log, { from: 1, through: 3 })).rejects.toThrow("position 1 was trimmed");
});

test("a record missing from the middle is damage", async () => {
  const log = await logOf(3);
  const holed = { head: () => log.head(), follow: (from, signal) => log.follow(from + 1, signal) };
  await expect(positions(holed, { from: 2, through: 3 })).rejects.toThrow("lacks position 2");
});

test("a read goes on from where its feed broke, but not for ever", async () => {
  const log = await logOf(3);
  const breaking = (times) => ({
    async *follow(from, signal) {
      for await (const stored of log.follow(from, signal)) {
        if (stored.position === 2 && times-- > 0) throw new FeedBrokeError("the feed broke");
        yield stored;
      }
    },
  });
  expect(await positions(breaking(1), { from: 1, through: 3 })).toEqual([1, 2, 3]);
  await expect(positions(breaking(Infinity), { from: 1, through: 3 })).rejects.toThrow(
    "did not answer: the feed broke",
  );
});
