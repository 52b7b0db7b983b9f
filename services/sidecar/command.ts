import { UserError } from "../../shared/support/errors.ts";
import { Flags } from "./flags.ts";
import { SIDECAR_HELP } from "./help.ts";
import { runSidecar } from "./main.ts";

/**
 * `matchyard sidecar`, which picks a mode and loads that alone. Runtimes start `serve sidecar` instead, so that a stray
 * variable such as TEST cannot cut a real server off from the log.
 */
export async function sidecarCommand(argv: string[]): Promise<void> {
  if (argv.includes("--help") || argv.includes("-h")) return console.log(SIDECAR_HELP);
  const flags = new Flags(argv, process.env);
  if (flags.isOn("local") || flags.given("test")) return (await import("./local/serve.ts")).serveLocally(flags);
  if (flags.given("gateway-url")) return runSidecar(argv);
  throw new UserError("the sidecar needs --local or --test (--help shows the usage)");
}
