// `matchyard recover`: replaces a damaged log with a new one that starts from the last state that can be trusted.
import { randomUUID } from "node:crypto";
import type { Logger } from "pino";
import { isBlankLog } from "../../../shared/domain/recovery.ts";
import type { State } from "../../../shared/domain/state.ts";
import { isShadow } from "../../../shared/domain/takeover.ts";
import { decide } from "../../../shared/log/decide.ts";
import { NewerFormatError, UnavailableError } from "../../../shared/log/errors.ts";
import type { NatsLog } from "../../../shared/log/nats-log.ts";
import { encodeCommit, encodeRecord } from "../../../shared/log/record.ts";
import { Snapshots } from "../../../shared/log/snapshots.ts";
import { damageOf, type NewLog, StreamAdmin } from "../../../shared/log/stream-admin.ts";
import { readWitness } from "../../../shared/log/witness.ts";
import { connectToLog } from "../../../shared/service/connect.ts";
import { createLogger } from "../../../shared/service/logger.ts";
import { givenSettings } from "../../../shared/settings/load.ts";
import type { Settings } from "../../../shared/settings/settings.ts";
import { messageOf, UserError } from "../../../shared/support/errors.ts";
import { say } from "../cli/output.ts";
import { type SettingOptions, settingSources } from "../cli/setting-sources.ts";
import { withNats } from "./nats-access.ts";
import { type OldLog, refuseNewerRecords, salvage, stateOfArchive } from "./salvage.ts";
import { pathForSaving, saveRecords } from "./save.ts";
import { beginRecovered, successorOf, uncertainServers } from "./successor.ts";

export interface RecoverOptions extends SettingOptions {
  data: string;
  from?: string;
  save?: string;
  force?: boolean;
  discardNewer?: boolean;
  dryRun?: boolean;
}

interface RecoveryContext extends RecoverOptions {
  settings: Settings;
  logger: Logger;
  /** The state of the archive that `from` names. */
  restored: State | undefined;
}

const NATS_WITHIN_MS = 15_000;
/** This bounds the stream's metadata. A witness of a log that is older still is recognised by its time. */
const REPLACED_IDS_KEPT = 8;

interface RecoveryPlan {
  /** The last state of the old log that can be trusted. */
  trusted: State;
  /** The state of the new log before its first record. */
  state: State;
  newLog: NewLog;
}

/** Works out the new log's state and first record, and writes nothing. */
function planRecovery(trusted: State, { stream, witness, log }: OldLog, cause: string, replicas: number): RecoveryPlan {
  const oldIds = [stream?.logId, witness?.logId, trusted.logId, ...(stream?.replaces ?? [])];
  const knownIds = oldIds.filter((id): id is string => Boolean(id));
  const replaces = [...new Set(knownIds)].slice(0, REPLACED_IDS_KEPT);
  const position = Math.max(trusted.position, stream?.position ?? 0, witness?.position ?? 0);
  const state = successorOf(trusted, randomUUID(), position);
  const header = { id: randomUUID(), by: "recover", now: Date.now() };
  const { commit } = decide(state, beginRecovered, { replaces, trusted: trusted.position, cause }, header);
  // Nobody else can write before this commit, so it needs no `expect`, which halves its size.
  const commits = commit ? [encodeCommit({ ...commit, expect: {} })] : [];
  // The record is in format 1, which never expires: if it were void, servers with players would be Ready. The new log
  // takes its format level from the snapshot.
  const record = encodeRecord({ format: 1, log: state.logId, id: header.id, now: header.now }, commits);
  if (record.length > log.maxRecordBytes) {
    throw new UserError(`the first record takes ${record.length} bytes; raise max_payload in NATS above that`);
  }
  return {
    trusted,
    state,
    newLog: { logId: state.logId, first: position + 1, replicas, replaces, firstRecord: record },
  };
}

/** Finds the damage and the state to begin from. It throws if the log should not be recovered. */
async function assess(oldLog: OldLog, { restored, force, discardNewer = false }: RecoveryContext) {
  const { stream, witness } = oldLog;
  if (!discardNewer) await refuseNewerRecords(oldLog);
  const salvaged = await salvage(oldLog, discardNewer);
  let damage = damageOf(stream, witness) ?? salvaged.damage;
  if (damage === undefined && isBlankLog(salvaged.state)) damage = "the log is empty";
  if (!damage && !force) {
    throw new UserError(
      `no damage was found in the log, up to position ${stream?.position}; --force replaces it anyway`,
    );
  }
  const trusted = restored ?? salvaged.state;
  if (isShadow(trusted)) {
    throw new UserError("a shadow's log controls nothing and is not recovered; delete its volumes to begin another");
  }
  return { trusted, damage, cause: restored ? "an export was restored" : (damage ?? "the recovery was forced") };
}

function printPlan({ trusted, state }: RecoveryPlan, { dryRun }: RecoveryContext): void {
  say(`State as of position ${trusted.position}; fleets: ${trusted.count("fleet")}, servers: ${trusted.count("gs")}`);
  for (const { namespace, name, state: was } of uncertainServers(state)) {
    say(`${dryRun ? "Would take" : "Taking"} ${namespace}/${name} as Allocated; it was ${was}`);
  }
}

/** Tries the replacement on a trial stream, and stores the new log's snapshot. The old log is not touched. */
async function prepareNewLog(admin: StreamAdmin, snapshots: Snapshots, { newLog, state }: RecoveryPlan) {
  try {
    await admin.rehearse(newLog);
    return await snapshots.save(state);
  } catch (error) {
    const copies = newLog.replicas === 1 ? "1 copy" : `${newLog.replicas} copies`;
    throw new UserError(
      `NATS cannot hold a new log with ${copies} now (${messageOf(error)}). ` +
        "The old log is unchanged; see that every NATS server is up and has room, and run this again",
    );
  }
}

async function replaceLog(log: NatsLog, context: RecoveryContext): Promise<void> {
  const { settings, logger } = context;
  const admin = new StreamAdmin(log.connection);
  const witness = await readWitness(settings["witness.file"]);
  const stream = await admin.inspect();
  const replicas = stream?.replicas ?? (await admin.snapshotReplicas()) ?? settings["nats.replicas"];
  const snapshots = new Snapshots(log, logger, replicas);
  const oldLog: OldLog = { log, admin, snapshots, witness, stream };
  const { trusted, damage, cause } = await assess(oldLog, context);
  let plan = planRecovery(trusted, oldLog, cause, replicas);
  say(`Found: ${damage ?? "no damage"}`);
  if (context.dryRun) {
    printPlan(plan, context);
    return say("Nothing was changed");
  }

  // Every step that NATS or the disk could refuse is tried first, while the old log is still as it was.
  const path = pathForSaving(context.save, settings["witness.file"]);
  await saveRecords(oldLog, path);
  const snapshot = await prepareNewLog(admin, snapshots, plan);

  if (stream) {
    await admin.close();
    // Services that had not met the damage may have written meanwhile.
    const closed = { ...oldLog, stream: await admin.inspect() };
    if (closed.stream?.position !== stream.position) {
      await saveRecords(closed, path);
      const reassessed = await assess(closed, context);
      plan = planRecovery(reassessed.trusted, closed, cause, replicas);
      await snapshots.save(plan.state);
      await snapshots.remove({ entry: snapshot });
    }
  }
  printPlan(plan, context);
  await admin.replace(plan.newLog);
  say(`Began log ${plan.newLog.logId} at position ${plan.newLog.first}. Running services take it up by themselves.`);
  say("Servers that run and are not in it will be adopted as Allocated. Delete those that have no players.");
}

function toUserError(error: unknown): UserError {
  if (error instanceof NewerFormatError) {
    return new UserError(`${error.message}. That is not damage, and a recovery by this release would discard it`);
  }
  if (error instanceof UserError && !(error instanceof UnavailableError)) return error;
  return new UserError(`the recovery did not finish (${messageOf(error)}); it is safe to run it again`);
}

export async function recover(options: RecoverOptions): Promise<void> {
  const given = givenSettings(await settingSources(options));
  const restored = options.from === undefined ? undefined : await stateOfArchive(options.from);
  const logger = createLogger("warn");
  await withNats({ given, data: options.data, mayBeNew: restored !== undefined, logger }, async (settings) => {
    const log = await connectToLog(settings, logger, AbortSignal.timeout(NATS_WITHIN_MS));
    try {
      await replaceLog(log, { ...options, settings, logger, restored });
    } catch (error) {
      throw toUserError(error);
    } finally {
      await log.connection.close();
    }
  });
}
