// Gives a recovery access to NATS, also when the local stack is not running.
import { existsSync } from "node:fs";
import type { Logger } from "pino";
import { DEFAULT_SETTINGS, type Settings } from "../../../shared/settings/settings.ts";
import { UserError } from "../../../shared/support/errors.ts";
import { dataPathsOf, makeDataFolder } from "../launcher/up/data-folder.ts";
import { lockDataFolder } from "../launcher/up/lock.ts";
import { runningNatsUrl, superviseNats } from "../launcher/up/nats-supervisor.ts";
import { stackSettings } from "../launcher/up/settings.ts";

export interface NatsLocation {
  /** The settings that the user gave. */
  given: Partial<Settings>;
  /** The data folder. */
  data: string;
  /** If true, the data folder need not exist. */
  mayBeNew: boolean;
  logger: Logger;
}

/** Runs `work` with settings that lead to NATS: the one given, or the data folder's own, started if need be. */
export async function withNats(location: NatsLocation, work: (settings: Settings) => Promise<void>): Promise<void> {
  const { given, data, mayBeNew, logger } = location;
  const layout = dataPathsOf(data);
  if (given["nats.url"]) {
    return work({
      ...DEFAULT_SETTINGS,
      ...(existsSync(layout.witness) && { "witness.file": layout.witness }),
      ...given,
    });
  }
  if (!mayBeNew && !existsSync(layout.secrets)) {
    throw new UserError(`there is no stack in ${data}; name its folder with --data, or set nats.url`);
  }
  makeDataFolder(data);
  const settings = stackSettings(given, data, false);
  const url = runningNatsUrl(layout.nats);
  if (url) return work({ ...settings, "nats.url": url });
  const unlock = await lockDataFolder(data);
  try {
    const { signal } = new AbortController();
    const nats = await superviseNats({ directory: layout.nats, token: settings["nats.token"], logger, signal });
    await work({ ...settings, "nats.url": nats.url }).finally(nats.stop);
  } finally {
    unlock();
  }
}
