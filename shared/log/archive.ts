// Writes a range of a log as JSON Lines. This is a stored format: docs/reference/archives.md describes it.
import { createHash } from "node:crypto";
import { z } from "zod";
import { NEWEST_LEVEL, releaseFor } from "../domain/format.ts";
import { withoutOutput } from "../domain/game-output.ts";
import type { State } from "../domain/state.ts";
import type { LogRecord } from "./record.ts";
import { snapshotLines } from "./snapshot-format.ts";

export const archiveHeaderSchema = z.strictObject({
  archive: z.literal("matchyard"),
  format: z.int().min(1).max(NEWEST_LEVEL),
  needs: z.string().optional().describe("The first release that reads this format."),
  base: z.int().min(0),
  position: z.int().min(0),
  endMs: z.int(),
  redacted: z.boolean(),
});

export interface Archive {
  /** The log's format level, so that every release that reads the log reads its archive. The default is the newest. */
  format?: number;
  /** The state before the first record. Whoever reads the archive owns it, and folds the records into it. */
  base: State;
  /** The position of its last record. */
  position: number;
  /** When its evidence ends: the end of the exported range, or the log's clock for a running stack. */
  endMs: number;
  /** Users' values were replaced by pseudonyms. */
  redacted: boolean;
  /** It holds only what concerns one server. Its records have gaps, and are for `foldExcerpted`. */
  isExcerpt?: boolean;
  records: AsyncIterable<LogRecord> | Iterable<LogRecord>;
}

const SUM_DIGITS = 16;
const SUM_SUFFIX_LENGTH = ',"sum":""}'.length + SUM_DIGITS;

/** Each line's sum covers all lines so far, so a reader can trust a line at once and say where damage begins. */
export class Checksums {
  #sum = "";

  /** Adds the sum to a JSON object, as its last field. */
  seal(json: string): string {
    return json.slice(0, -1) + this.#nextSuffix(json);
  }

  #nextSuffix(json: string): string {
    this.#sum = createHash("sha256").update(this.#sum).update(json).digest("hex").slice(0, SUM_DIGITS);
    return `,"sum":"${this.#sum}"}`;
  }

  /** Returns the line without its sum, or undefined if the sum is wrong. */
  unseal(line: string): string | undefined {
    const json = `${line.slice(0, -SUM_SUFFIX_LENGTH)}}`;
    return line.endsWith(this.#nextSuffix(json)) ? json : undefined;
  }
}

/** The lines of an archive, without line ends. */
export async function* archiveLines(archive: Archive): AsyncGenerator<string> {
  const { format = NEWEST_LEVEL, base, position, endMs, redacted, records } = archive;
  const needs = format > 1 ? releaseFor(format) : undefined;
  const checksums = new Checksums();
  const sealed = (value: object) => checksums.seal(JSON.stringify(value));
  const snapshot = snapshotLines(base);
  yield sealed({ archive: "matchyard", format, needs, base: base.position, position, endMs, redacted });
  for (const value of snapshot) yield sealed(value);
  for await (const { position, timeMs, ...record } of records) yield sealed({ position, timeMs, ...record });
  yield sealed({ end: position });
}

/**
 * Withholds what crashed games last printed. It changes the archive's base in place. The decisions still verify, since
 * a verdict quotes the output just as the pod's report has it.
 */
export function withoutGameOutput<Source extends Archive>(archive: Source): Source {
  const { base } = archive;
  for (const server of [...base.all("gs")]) {
    const { pod, ending } = server;
    if (!pod?.exit) continue;
    base.put(server.key, {
      ...server,
      pod: { ...pod, exit: withoutOutput(pod.exit) },
      ...(ending && { ending: withoutOutput(ending) }),
    });
  }
  async function* records() {
    for await (const record of archive.records) {
      const commits = record.commits.map((commit) => ({ ...commit, events: commit.events.map(withoutOutput) }));
      yield { ...record, commits };
    }
  }
  return { ...archive, records: records() };
}
