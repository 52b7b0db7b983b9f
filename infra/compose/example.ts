// Applies the example fleet once, so that a later start neither resizes it nor brings it back.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { ConnectionError } from "../../services/tools/cli/client.ts";
import { applyFiles } from "../../services/tools/cli/commands/apply.ts";
import { dataFolder, findStack } from "../../services/tools/cli/endpoints.ts";

const FLEET = "/app/infra/example/fleet.yaml";
const API_STARTS_WITHIN_MS = 120_000;
const RETRY_MS = 250;

const markerFile = join(dataFolder({}), "example-applied");
const deadline = performance.now() + API_STARTS_WITHIN_MS;
// A container's first process ignores a signal that it has no handler for.
process.on("SIGTERM", () => process.exit(1));

while (!existsSync(markerFile)) {
  try {
    await applyFiles(await findStack({}), [FLEET]);
    writeFileSync(markerFile, "", { flush: true });
  } catch (error) {
    const apiMayBeStarting = error instanceof ConnectionError && performance.now() <= deadline;
    if (!apiMayBeStarting) throw error;
    await delay(RETRY_MS);
  }
}
