import { attach, type PrepareAttachment } from "./attach.ts";
import { Flags } from "./flags.ts";
import { SIDECAR_HELP } from "./help.ts";
import { runSidecar } from "./main.ts";

/**
 * `matchyard sidecar`, which picks a mode: local, test, or attached to a dev server. Runtimes run main.ts instead, so
 * that a stray variable such as TEST cannot cut a real server off from the log.
 */
export async function sidecarCommand(argv: string[], prepare: PrepareAttachment): Promise<void> {
  if (argv.includes("--help") || argv.includes("-h")) return console.log(SIDECAR_HELP);
  const flags = new Flags(argv, process.env);
  // Test runners set TEST for reasons of their own, so it gives way to a flag that names a dev server.
  const namesServer = flags.fromCommandLine("file") || flags.fromCommandLine("gameserver-name");
  const isTest = namesServer ? flags.fromCommandLine("test") : flags.get("test");
  if (flags.isOn("local") || isTest) {
    const { serveLocally } = await import("./local/serve.ts");
    return serveLocally(flags);
  }
  if (flags.get("gateway-url")) return runSidecar(argv);
  await attach(argv, flags, prepare);
}
