import { createLogger } from "../../shared/service/logger.ts";
import { aborted, stopSignal } from "../../shared/service/signals.ts";
import { sleep, systemClock } from "../../shared/support/clock.ts";
import { openFronts } from "./fronts.ts";
import { readOptions } from "./options.ts";
import { Ports } from "./ports.ts";
import { probeServer } from "./probes.ts";
import { Sidecar } from "./sidecar.ts";
import { Store } from "./store.ts";

/** Time for the last answers to reach the game. */
const FAREWELL_MS = 20;

/** Serves the SDK until the process is told to stop. */
export async function serveSidecar(argv: string[]): Promise<void> {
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
    const endpoints = {
      ...(await openFronts(sidecar, ports, options)),
      health: `http://${await ports.open(probes, healthAddress, options.healthPort, "--health-port")}`,
    };
    store.saveEndpoints(endpoints);
    // Whoever started the sidecar may be waiting for this line, whatever the level.
    logger.child({}, { level: "info" }).info({ endpoints, restarted: store.restarted }, "ready");
    await aborted(signal);
  } finally {
    await sidecar.stop();
    await sleep(systemClock, FAREWELL_MS);
    ports.close();
  }
  logger.info("stopped");
}
