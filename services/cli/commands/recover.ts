import { randomUUID } from "node:crypto";
import { accessSync, constants } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Logger } from "pino";
import { isBlank } from "../../../shared/domain/recovery.ts";
import { isShadow } from "../../../shared/domain/shadow.ts";
import type { State } from "../../../shared/domain/state.ts";
import { writeLines } from "../../../shared/log/archive-file.ts";
import { decide } from "../../../shared/log/decide.ts";
import type { NatsLog } from "../../../shared/log/nats-log.ts";
import { encodeCommit, encodeRecord } from "../../../shared/log/record.ts";
import { Snapshots } from "../../../shared/log/snapshots.ts";
import { damageOf, StreamAdmin } from "../../../shared/log/stream-admin.ts";
import { readWitness } from "../../../shared/log/witness.ts";
import { reachLog } from "../../../shared/service/connect.ts";
import { createLogger } from "../../../shared/service/logger.ts";
import { givenSettings } from "../../../shared/settings/load.ts";
import type { Settings } from "../../../shared/settings/settings.ts";
import { messageOf, UserError } from "../../../shared/support/errors.ts";
import { say } from "../output.ts";
import { withNats } from "../recover/reach.ts";
import { type Remains, salvage, savedLines, stateOfArchive } from "../recover/salvage.ts";
import { beginRecovered, successorOf, uncertainServers } from "../recover/successor.ts";
import { type SettingOptions, settingSources } from "../setting-sources.ts";

export interface RecoverOptions extends SettingOptions {
  data: string;
  from?: string;
  save?: string;
  force?: boolean;
  dryRun?: boolean;
}

interface Job extends RecoverOptions {
  settings: Settings;
  logger: Logger;
  restored: State | undefined;
}

const NATS_WITHIN_MS = 15_000;
/** Bounds the stream's metadata. A witness of an older log is told by its time. */
const REPLACED_IDS_KEPT = 8;

/** The new log's state and first record. Nothing is written yet. */
function planFrom(trusted: State, { stream, witness, log }: Remains, cause: string) {
  const ids = [stream?.logId, witness?.logId, trusted.logId, ...(stream?.replaces ?? [])];
  const replaces = [...new Set(ids.flatMap((id) => id || []))].slice(0, REPLACED_IDS_KEPT);
  const position = Math.max(trusted.position, stream?.position ?? 0, witness?.position ?? 0);
  const state = successorOf(trusted, randomUUID(), position);
  const occasion = { id: randomUUID(), by: "recover", now: Date.now() };
  const { commit } = decide(state, beginRecovered, { replaces, trusted: trusted.position, cause }, occasion);
  // Nobody else can write before it, so it needs to expect nothing, which halves its size.
  const record = encodeRecord(state.logId, occasion.id, commit ? [encodeCommit({ ...commit, expect: {} })] : []);
  if (record.length > log.maxRecordBytes) {
    throw new UserError(`the first record takes ${record.length} bytes; raise max_payload in NATS above that`);
  }
  return { state, record, replaces };
}

/** In a cluster, the witness is mounted for reading only. */
function folderForSaving(settings: Settings): string {
  const folder = dirname(settings["witness.file"]);
  try {
    accessSync(folder, constants.W_OK);
    return folder;
  } catch {
    return tmpdir();
  }
}

async function save({ log, stream }: Remains, { save, settings }: Job): Promise<void> {
  if (!stream?.position) return;
  const path = save ?? join(folderForSaving(settings), `replaced-log-${Date.now()}.jsonl.gz`);
  await writeLines(path, savedLines(log, stream)).catch((error: unknown) => {
    throw new UserError(`${messageOf(error)}; --save names another file for the old records`);
  });
  say(`Saved the old records in ${path}`);
}

async function replaceLog(log: NatsLog, job: Job): Promise<void> {
  const { settings, logger, restored, force, dryRun } = job;
  const admin = new StreamAdmin(log.connection);
  const witness = await readWitness(settings["witness.file"]);
  const stream = await admin.inspect();
  const replicas = stream?.replicas ?? settings["nats.replicas"];
  const snapshots = new Snapshots(log, logger, replicas);
  let remains: Remains = { log, snapshots, witness, stream };
  const salvaged = await salvage(remains);
  const damage =
    damageOf(stream, witness) ?? salvaged.damage ?? (isBlank(salvaged.state) ? "the log is empty" : undefined);
  if (!damage && !force) {
    throw new UserError(
      `no damage was found in the log, up to position ${stream?.position}; --force replaces it anyway`,
    );
  }
  const cause = restored ? "an export was restored" : (damage ?? "the recovery was forced");
  let trusted = restored ?? salvaged.state;
  if (isShadow(trusted)) {
    throw new UserError("a shadow's log controls nothing and is not recovered; delete its volumes to begin another");
  }
  let plan = planFrom(trusted, remains, cause);
  say(`Found: ${damage ?? "no damage"}`);
  if (!dryRun && stream) {
    await save(remains, job);
    await admin.close();
    // Services that had not met the damage may have written meanwhile.
    remains = { ...remains, stream: await admin.inspect() };
    if (remains.stream?.position !== stream.position) {
      await save(remains, job);
      trusted = restored ?? (await salvage(remains)).state;
      plan = planFrom(trusted, remains, cause);
    }
  }
  const { state, record, replaces } = plan;
  say(`State as of position ${trusted.position}; fleets: ${trusted.count("fleet")}, servers: ${trusted.count("gs")}`);
  for (const { namespace, name, state: was } of uncertainServers(state)) {
    say(`${dryRun ? "Would take" : "Taking"} ${namespace}/${name} as Allocated; it was ${was}`);
  }
  if (dryRun) return say("Nothing was changed");
  await snapshots.save(state);
  await admin.replace({ logId: state.logId, first: state.position + 1, replicas, replaces }, record);
  say(`Began log ${state.logId} at position ${state.position + 1}. Running services take it up by themselves.`);
  say("Servers that run and are not in it will be adopted as Allocated. Delete those that have no players.");
}

export async function recover(options: RecoverOptions): Promise<void> {
  const given = givenSettings(await settingSources(options));
  const restored = options.from === undefined ? undefined : await stateOfArchive(options.from);
  const logger = createLogger("warn");
  await withNats({ given, data: options.data, mayBeNew: restored !== undefined, logger }, async (settings) => {
    const log = await reachLog(settings, logger, AbortSignal.timeout(NATS_WITHIN_MS));
    try {
      await replaceLog(log, { ...options, settings, logger, restored });
    } catch (error) {
      if (error instanceof UserError) throw error;
      throw new UserError(`the recovery did not finish (${messageOf(error)}); it is safe to run it again`);
    } finally {
      await log.connection.close();
    }
  });
}
