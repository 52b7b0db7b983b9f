// The sidecar's program. Runtimes run this file, with the flags for Node that shared/domain/sidecar-launch.ts gives.
import { realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { createLogger } from "../../shared/service/logger.ts";
import { aborted, stopSignal } from "../../shared/service/signals.ts";
import { sleep, systemClock } from "../../shared/support/clock.ts";
import { UserError } from "../../shared/support/errors.ts";
import { SIDECAR_HELP } from "./help.ts";
import { readOptions } from "./options.ts";
import { Ports, probeServer, serveSdk } from "./ports.ts";
import { Sidecar } from "./sidecar.ts";
import { Store } from "./store.ts";

/** Time for the last answers to reach the game. */
const FLUSH_MS = 20;

/** Serves the SDK until the process is told to stop. `argv` holds the flags alone. */
export async function runSidecar(argv: string[]): Promise<void> {
  if (argv.includes("--help") || argv.includes("-h")) return console.log(SIDECAR_HELP);
  const options = readOptions(argv, process.env);
  const { healthAddress, server } = options;
  const signal = stopSignal();
  const logger = createLogger(options.logLevel).child({ service: "sidecar", server });
  const store = new Store(options.directory, server, logger);
  const sidecar = new Sidecar(options, store, logger);
  const probes = () => probeServer(() => (signal.aborted ? "stopping" : sidecar.notReadyReason));
  const ports = new Ports();
  try {
    if (options.delayMs > 0) await sleep(systemClock, options.delayMs, signal);
    sidecar.start();
    const sdkEndpoints = await serveSdk(sidecar, ports, options);
    // The probes' port opens last, since the kubelet starts the game once it answers.
    const health = await ports.open(probes, healthAddress, options.healthPort, "--health-port");
    const endpoints = { ...sdkEndpoints, health: `http://${health}` };
    store.saveEndpoints(endpoints);
    // Whoever started the sidecar may be waiting for this line, whatever the level.
    logger.child({}, { level: "info" }).info({ endpoints, restarted: store.restarted }, "ready");
    await aborted(signal);
  } finally {
    await sidecar.stop();
    await sleep(systemClock, FLUSH_MS);
    ports.close();
  }
  logger.info("stopped");
}

const isEntryPoint = process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url);
if (isEntryPoint) {
  try {
    await runSidecar(process.argv.slice(2));
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    createLogger("fatal").fatal({ service: "sidecar", cause: error.message }, "cannot start");
    process.exitCode = 1;
  }
}
