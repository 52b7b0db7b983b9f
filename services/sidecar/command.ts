import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { UserError } from "../../shared/support/errors.ts";
import { Flags } from "./flags.ts";
import { SIDECAR_HELP } from "./help.ts";
import { runSidecar } from "./main.ts";
import { commonOptions } from "./options.ts";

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

/** Serves the SDK of a dev server until the process is told to stop. The server stays. */
async function attach(argv: string[], flags: Flags, prepare: PrepareAttachment): Promise<void> {
  const name = flags.get("gameserver-name");
  const file = flags.get("file");
  if (!name && !file) {
    throw new UserError("the sidecar needs --local or --test, or a dev server's --gameserver-name or --file");
  }
  // A wrong flag is refused before anything is applied.
  commonOptions(flags);
  const attachment = await prepare({
    name,
    file,
    namespace: flags.fromCommandLine("namespace") ?? flags.get("pod-namespace"),
    data: flags.fromCommandLine("data"),
    server: flags.fromCommandLine("server"),
    token: flags.fromCommandLine("token"),
  });
  // Each run gets a new directory: calls that an earlier game left unsent must not reach today's server.
  const directory = mkdtempSync(join(tmpdir(), "matchyard-sidecar-"));
  try {
    const tokenFile = join(directory, "token");
    writeFileSync(tokenFile, attachment.token, { mode: 0o600 });
    await runSidecar([
      ...argv,
      `--gameserver-name=${attachment.name}`,
      `--pod-namespace=${attachment.namespace}`,
      `--gateway-url=${attachment.url}`,
      `--token-file=${tokenFile}`,
      `--directory=${directory}`,
      // Nothing probes a laptop, where 8080 is often taken.
      `--health-port=${flags.get("health-port") ?? 0}`,
    ]);
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}

/** The dev server that the user asked for, and the stack that it is in. */
export interface DevServerRequest {
  name?: string;
  namespace?: string;
  file?: string;
  data?: string;
  server?: string;
  token?: string;
}

export interface Attachment {
  name: string;
  namespace: string;
  /** The gateway, or the api in front of it. */
  url: string;
  /** Good for that server alone. */
  token: string;
}

/** Applies the dev server if need be, and gets its token. The command line supplies this, as it talks to the api. */
export type PrepareAttachment = (wanted: DevServerRequest) => Promise<Attachment>;
