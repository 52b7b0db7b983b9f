// Turns an archive's lines into a base state and records, and checks each line as it goes.
import { z } from "zod";
import { NEWEST_LEVEL } from "../../../shared/domain/format.ts";
import { type Archive, archiveHeaderSchema, Checksums } from "../../../shared/log/archive.ts";
import { LogDamagedError, newerFormatError } from "../../../shared/log/errors.ts";
import { checkRecord, type LogRecord } from "../../../shared/log/record.ts";
import { SnapshotLoader } from "../../../shared/log/snapshot-format.ts";
import { messageOf, UserError } from "../../../shared/support/errors.ts";

const SIGNATURE = '{"archive":"matchyard"';

/** What is wrong with an archive's bytes, in words that follow its name. The reader adds the place. */
class ArchiveFormatError extends Error {}
export const truncated = () => new ArchiveFormatError("is truncated");
export const damaged = (cause: string) => new ArchiveFormatError("is damaged", { cause });

const recordLine = z.looseObject({ position: z.int(), timeMs: z.int(), expired: z.literal(true).optional() });

function parseLine(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    throw damaged("a line is not JSON");
  }
}

class ArchiveReader {
  readonly #lines: AsyncIterator<string>;
  readonly #name: string;
  readonly #isExcerpt: boolean;
  readonly #checksums = new Checksums();
  /** Where the reader is, in words for an error message. */
  #place = "in its header, before any position";

  constructor(lines: AsyncIterable<string>, name: string, isExcerpt: boolean) {
    this.#isExcerpt = isExcerpt;
    this.#lines = lines[Symbol.asyncIterator]();
    this.#name = name;
  }

  async open(): Promise<Archive & { close(): Promise<void> }> {
    try {
      const { format, base: basePosition, position, endMs, redacted } = await this.#readHeader();
      this.#place = `in its base snapshot, at position ${basePosition}`;
      const loader = new SnapshotLoader(await this.#nextValue());
      while (!loader.complete) loader.add(await this.#nextValue());
      const base = loader.finish();
      if (base.position !== basePosition || position < basePosition) throw damaged("its header disagrees");
      if (position === basePosition) await this.#readTrailer(position);
      const records = this.#readRecords(basePosition + 1, position);
      return {
        format,
        base,
        position,
        endMs,
        redacted,
        records,
        ...(this.#isExcerpt && { isExcerpt: true }),
        close: () => this.#close(),
      };
    } catch (error) {
      await this.#close();
      throw this.#withPlace(error);
    }
  }

  async #readHeader() {
    const line = await this.#nextLine();
    if (line === undefined) throw new UserError(`${this.#name} is empty`);
    if (SIGNATURE.startsWith(line)) throw truncated();
    if (!line.startsWith(SIGNATURE)) {
      throw new UserError(`${this.#name} is not an archive made by \`matchyard export\``);
    }
    // The format is checked before the checksum, which a later format may compute in another way.
    const format = Number(/"format":(\d+)/.exec(line)?.[1]);
    if (format > NEWEST_LEVEL) throw newerFormatError(this.#name, format, /"needs":"([^"]*)"/.exec(line)?.[1]);
    const { data } = archiveHeaderSchema.safeParse(await this.#verifyAndParse(line));
    if (!data) throw damaged("its fields are not those of a header");
    return data;
  }

  async *#readRecords(from: number, through: number): AsyncGenerator<LogRecord> {
    try {
      for (let next = from; next <= through; next++) {
        this.#place = `at position ${next} of ${through}`;
        const { data } = recordLine.safeParse(await this.#nextValue());
        if (data && this.#isExcerpt) next = Math.min(Math.max(next, data.position), through);
        if (data?.position !== next) throw damaged("that record is missing");
        const { position, timeMs, expired, ...fields } = data;
        // The trailer is checked first, because a caller that has the last record has no reason to ask for more.
        if (next === through) await this.#readTrailer(through);
        const record = checkRecord(fields, position, timeMs);
        yield expired ? { ...record, expired } : record;
      }
    } catch (error) {
      throw this.#withPlace(error);
    } finally {
      await this.#close();
    }
  }

  async #readTrailer(position: number): Promise<void> {
    this.#place = `at its end, position ${position}`;
    if (!z.object({ end: z.literal(position) }).safeParse(await this.#nextValue()).success) {
      throw damaged("the trailer is missing");
    }
    if ((await this.#nextLine()) !== undefined) throw damaged("something follows the trailer");
  }

  async #nextLine(): Promise<string | undefined> {
    for (;;) {
      const { done, value } = await this.#lines.next();
      if (done) return undefined;
      const line = value.trimEnd();
      if (line) return line;
    }
  }

  async #nextValue(): Promise<unknown> {
    const line = await this.#nextLine();
    if (line === undefined) throw truncated();
    return this.#verifyAndParse(line);
  }

  async #verifyAndParse(line: string): Promise<unknown> {
    const json = this.#checksums.unseal(line);
    if (json !== undefined) return parseLine(json);
    const isLast = (await this.#nextLine()) === undefined;
    throw isLast && !line.endsWith('"}') ? truncated() : damaged("a line does not match its checksum");
  }

  async #close(): Promise<void> {
    await this.#lines.return?.();
  }

  #withPlace(error: unknown): unknown {
    if (error instanceof LogDamagedError) return new LogDamagedError(`${this.#name}: ${error.message}`);
    if (!(error instanceof ArchiveFormatError)) return error;
    const cause = error.cause ? `: ${messageOf(error.cause)}` : "";
    return new LogDamagedError(`${this.#name} ${error.message} ${this.#place}${cause}`);
  }
}

/** Reads the header and the base now, and each record when it is asked for. `name` is for errors. */
export const readArchive = (lines: AsyncIterable<string>, name: string, { isExcerpt = false } = {}) =>
  new ArchiveReader(lines, name, isExcerpt).open();
