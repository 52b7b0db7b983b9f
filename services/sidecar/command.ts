import { attach, type Prepare } from "./attach.ts";
import { Flags } from "./flags.ts";
import { SIDECAR_HELP } from "./help.ts";
import { runSidecar } from "./main.ts";

/**
 * `matchyard sidecar`, which picks a mode and loads that alone. Runtimes start `serve sidecar` instead, so that a stray
 * variable such as TEST cannot cut a real server off from the log.
 */
export async function sidecarCommand(argv: string[], prepare: Prepare): Promise<void> {
  if (argv.includes("--help") || argv.includes("-h")) return console.log(SIDECAR_HELP);
  const flags = new Flags(argv, process.env);
  // Test runners set TEST for reasons of their own, so it gives way to a flag that names a dev server.
  const namesServer = flags.typed("file") || flags.typed("gameserver-name");
  const isTest = namesServer ? flags.typed("test") : flags.given("test");
  if (flags.isOn("local") || isTest) return (await import("./local/serve.ts")).serveLocally(flags);
  if (flags.given("gateway-url")) return runSidecar(argv);
  await attach(argv, flags, prepare);
}
