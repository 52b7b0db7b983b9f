import { z } from "zod";
import { integer, value } from "../define.ts";

export const archivist = {
  "archivist.retentionSeconds": value(z.number().positive(), 7 * 24 * 3600, "How much history the log keeps."),
  "archivist.retentionBytes": integer(
    0,
    0,
    Number.MAX_SAFE_INTEGER,
    "The most that the log and its snapshots may take. 0: a share of what NATS may store.",
  ),
  "archivist.snapshotSeconds": value(z.number().positive(), 600, "The time between snapshots, while anything changes."),
  "archivist.snapshotRecords": integer(20_000, 1, 1e9, "This many new records bring a snapshot sooner."),
};
