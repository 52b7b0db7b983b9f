import { realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { setFlagsFromString } from "node:v8";
import { UserError } from "../../shared/support/errors.ts";

/** Serves the SDK until the process is told to stop. `argv` holds the flags alone. */
export async function runSidecar(argv: string[]): Promise<void> {
  if (argv.includes("--help") || argv.includes("-h")) return console.log((await import("./help.ts")).SIDECAR_HELP);
  // Loading the modules would grow V8's young generation by megabytes that a sidecar never needs.
  setFlagsFromString("--semi-space-growth-factor=1");
  // Compiled code and the compilers' own memory would add about 7 MB to every pod, and a sidecar mostly waits.
  setFlagsFromString("--no-turbofan --no-maglev --no-sparkplug --optimize-for-size");
  const { serveSidecar } = await import("./serve.ts");
  await serveSidecar(argv);
}

if (process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  await runSidecar(process.argv.slice(2)).catch(async (error: unknown) => {
    if (!(error instanceof UserError)) throw error;
    const { createLogger } = await import("../../shared/service/logger.ts");
    createLogger("fatal").fatal({ service: "sidecar", cause: error.message }, "cannot start");
    process.exitCode = 1;
  });
}
