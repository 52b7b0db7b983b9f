import { randomUUID } from "node:crypto";
import type { Logger } from "pino";
import { isBlank } from "../../../shared/domain/recovery.ts";
import { isShadow } from "../../../shared/domain/shadow.ts";
import type { State } from "../../../shared/domain/state.ts";
import { decide } from "../../../shared/log/decide.ts";
import { NewerFormatError, UnavailableError } from "../../../shared/log/errors.ts";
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
import { say } from "../cli/output.ts";
import { type SettingOptions, settingSources } from "../cli/setting-sources.ts";
import { withNats } from "./reach.ts";
import { type Remains, refuseNewerRecords, salvage, stateOfArchive } from "./salvage.ts";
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

interface Job extends RecoverOptions {
  settings: Settings;
  logger: Logger;
  restored: State | undefined;
}

const NATS_WITHIN_MS = 15_000;
/** Bounds the stream's metadata. A witness of an older log is told by its time. */
const REPLACED_IDS_KEPT = 8;

/** The new log's state and first record. Nothing is written yet. */
function planFrom(trusted: State, { stream, witness, log }: Remains, cause: string, replicas: number) {
  const ids = [stream?.logId, witness?.logId, trusted.logId, ...(stream?.replaces ?? [])];
  const replaces = [...new Set(ids.flatMap((id) => id || []))].slice(0, REPLACED_IDS_KEPT);
  const position = Math.max(trusted.position, stream?.position ?? 0, witness?.position ?? 0);
  const state = successorOf(trusted, randomUUID(), position);
  const occasion = { id: randomUUID(), by: "recover", now: Date.now() };
  const { commit } = decide(state, beginRecovered, { replaces, trusted: trusted.position, cause }, occasion);
  // Nobody else can write before it, so it needs to expect nothing, which halves its size.
  const commits = commit ? [encodeCommit({ ...commit, expect: {} })] : [];
  // In format 1, which never expires: if it were void, servers with players would be Ready. The snapshot has the level.
  const record = encodeRecord({ format: 1, log: state.logId, id: occasion.id, now: occasion.now }, commits);
  if (record.length > log.maxRecordBytes) {
    throw new UserError(`the first record takes ${record.length} bytes; raise max_payload in NATS above that`);
  }
  return { trusted, state, newLog: { logId: state.logId, first: position + 1, replicas, replaces, record } };
}

type Plan = ReturnType<typeof planFrom>;

/** The state to begin from, and why. */
async function assess(remains: Remains, { restored, force, discardNewer = false }: Job) {
  const { stream, witness } = remains;
  if (!discardNewer) await refuseNewerRecords(remains);
  const salvaged = await salvage(remains, discardNewer);
  const damage =
    damageOf(stream, witness) ?? salvaged.damage ?? (isBlank(salvaged.state) ? "the log is empty" : undefined);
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

function describe({ trusted, state }: Plan, { dryRun }: Job): void {
  say(`State as of position ${trusted.position}; fleets: ${trusted.count("fleet")}, servers: ${trusted.count("gs")}`);
  for (const { namespace, name, state: was } of uncertainServers(state)) {
    say(`${dryRun ? "Would take" : "Taking"} ${namespace}/${name} as Allocated; it was ${was}`);
  }
}

async function replaceLog(log: NatsLog, job: Job): Promise<void> {
  const { settings, logger } = job;
  const admin = new StreamAdmin(log.connection);
  const witness = await readWitness(settings["witness.file"]);
  const stream = await admin.inspect();
  const replicas = stream?.replicas ?? (await admin.snapshotReplicas()) ?? settings["nats.replicas"];
  const snapshots = new Snapshots(log, logger, replicas);
  const remains: Remains = { log, snapshots, witness, stream };
  const { trusted, damage, cause } = await assess(remains, job);
  let plan = planFrom(trusted, remains, cause, replicas);
  say(`Found: ${damage ?? "no damage"}`);
  if (job.dryRun) {
    describe(plan, job);
    return say("Nothing was changed");
  }

  // All that can be refused is tried while the old log is as it was.
  const path = pathForSaving(job.save, settings["witness.file"]);
  await saveRecords(remains, path);
  const snapshot = await admin
    .rehearse(plan.newLog)
    .then(() => snapshots.save(plan.state))
    .catch((error: unknown) => {
      throw new UserError(
        `NATS cannot hold a new log with ${replicas === 1 ? "1 copy" : `${replicas} copies`} now (${messageOf(error)}). ` +
          "The old log is unchanged; see that every NATS server is up and has room, and run this again",
      );
    });

  if (stream) {
    await admin.close();
    // Services that had not met the damage may have written meanwhile.
    const closed = { ...remains, stream: await admin.inspect() };
    if (closed.stream?.position !== stream.position) {
      await saveRecords(closed, path);
      plan = planFrom((await assess(closed, job)).trusted, closed, cause, replicas);
      await snapshots.save(plan.state);
      await snapshots.remove({ entry: snapshot });
    }
  }
  describe(plan, job);
  await admin.replace(plan.newLog);
  say(`Began log ${plan.newLog.logId} at position ${plan.newLog.first}. Running services take it up by themselves.`);
  say("Servers that run and are not in it will be adopted as Allocated. Delete those that have no players.");
}

function explained(error: unknown): UserError {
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
    const log = await reachLog(settings, logger, AbortSignal.timeout(NATS_WITHIN_MS));
    try {
      await replaceLog(log, { ...options, settings, logger, restored });
    } catch (error) {
      throw explained(error);
    } finally {
      await log.connection.close();
    }
  });
}
