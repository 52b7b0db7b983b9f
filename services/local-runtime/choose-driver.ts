// Decides whether a pod's game runs as a process of this machine, or from its image in Docker.
import { existsSync } from "node:fs";
import { basename, delimiter, resolve } from "node:path";
import type { GameServer } from "../../shared/domain/entities.ts";
import { driverByManifest } from "../../shared/local/images.ts";
import type { Settings } from "../../shared/settings/settings.ts";
import { UserError } from "../../shared/support/errors.ts";
import { gameContainerOf, type Launch, launchOf } from "./launch.ts";
import type { DriverName } from "./pod-folder.ts";
import { imageCommands } from "./processes/driver.ts";

export interface DriverChoice {
  name: DriverName;
  /** The part of the container's command that this machine lacks, if that decided it. */
  missing?: string;
}

/** Most machines have some of these, so it is their script that tells where a command is meant to run. */
const INTERPRETER = /^((ba|da|z)?sh|node|python[\d.]*|java|dotnet|mono|wine(64)?)$/;
/** A plain path. Anything that a shell would expand is not judged. */
const SCRIPT_PATH = /^(?!-)([\w.-]*\/[\w./-]+|[\w.-]+\.(sh|[cm]?js|py|jar|dll|exe))$/;
const ANY_POD = { podUid: "", podIp: "", nodeName: "", hostIp: "", sidecarPorts: { grpc: 0, http: 0 } };

function scriptOf([program = "", ...args]: string[]): string | undefined {
  const name = basename(program);
  if (!INTERPRETER.test(name)) return undefined;
  let [script = ""] = args;
  if (args.includes("-jar")) script = args[args.indexOf("-jar") + 1] ?? "";
  if (name.endsWith("sh") && /^-\w*c$/.test(script)) {
    // Only the first word of a shell's text is sure to be needed, and a bare name is looked for in PATH.
    script = /^\s*(?:exec\s+|cd\s+)?([^\s;]*\/[^\s;]*)/.exec(args[1] ?? "")?.[1] ?? "";
  }
  return SCRIPT_PATH.test(script) ? script : undefined;
}

/** The working directory, program or script of `launch` that is not on this machine. */
function missingPart({ command, variables, workingDir = "." }: Launch): string | undefined {
  const exists = (...path: string[]) => existsSync(resolve(workingDir, ...path));
  if (!exists()) return workingDir;
  const [program = ""] = command;
  const folders = program.includes("/") ? ["."] : (variables.PATH ?? process.env.PATH ?? "").split(delimiter);
  if (!folders.some((folder) => exists(folder, program))) return program;
  const script = scriptOf(command);
  // Node adds the extension by itself.
  return script === undefined || exists(script) || exists(`${script}.js`) ? undefined : script;
}

export function chooseDriver(server: GameServer, settings: Settings): DriverChoice {
  const images = imageCommands(settings);
  const name = driverByManifest(gameContainerOf(server), settings["local.driver"], Object.keys(images));
  if (name) return { name };
  try {
    const missing = missingPart(launchOf(server, images, ANY_POD));
    return missing === undefined ? { name: "process" } : { name: "docker", missing };
  } catch (error) {
    // No driver can run such a command. This one says why without needing an engine.
    if (error instanceof UserError) return { name: "process" };
    throw error;
  }
}
