// `matchyard down`: ends all that an `up` has left running, whether it was stopped or killed.
import { existsSync } from "node:fs";
import { tryLock } from "../../../../shared/local/lock.ts";
import { givenSettings } from "../../../../shared/settings/load.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { DriverUnavailableError } from "../../../local-runtime/driver.ts";
import { countDockerPods, stopDockerPods, stopProcessPods } from "../../../local-runtime/leftovers.ts";
import { type SettingOptions, settingSources } from "../../cli/setting-sources.ts";
import { dataPathsOf } from "./data-folder.ts";
import { lockDataFolder } from "./lock.ts";
import { stopOrphanedNats } from "./nats-supervisor.ts";

/** The engine is asked even if no record names a container, since the data folder may have been deleted. */
async function removeContainers(directory: string): Promise<string> {
  const isEngineNeeded = countDockerPods(directory) > 0;
  try {
    const removed = await stopDockerPods(directory);
    return `Removed ${removed} ${removed === 1 ? "container" : "containers"} from Docker.`;
  } catch (error) {
    if (isEngineNeeded || !(error instanceof DriverUnavailableError)) throw error;
    return "No Docker engine answered, and the data folder knows of no containers.";
  }
}

export async function down(options: SettingOptions & { data: string }): Promise<void> {
  const layout = dataPathsOf(options.data);
  const directory = givenSettings(await settingSources(options))["local.directory"] ?? layout.runtime;
  const release = existsSync(layout.lock) ? await lockDataFolder(options.data) : undefined;
  const runtimeLock = existsSync(directory) ? tryLock(directory) : undefined;
  try {
    if (existsSync(directory) && !runtimeLock)
      throw new UserError(`a local runtime is using ${directory}; stop it first`);
    await stopProcessPods(directory);
    await stopOrphanedNats(layout.nats);
    console.log(`Matchyard is down. ${await removeContainers(directory)}`);
  } finally {
    runtimeLock?.release();
    release?.();
  }
}
