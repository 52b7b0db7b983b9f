// How the local runtime starts a sidecar, and learns which ports it listens on.
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import type { GameServer } from "../../shared/domain/entities.ts";
import { SIDECAR_NODE_FLAGS } from "../../shared/domain/sidecar-launch.ts";
import { PRIVATE_FOLDER, readJson, replaceFile } from "../../shared/local/files.ts";
import { signServerToken } from "../../shared/sdk/token.ts";
import type { Settings } from "../../shared/settings/settings.ts";
import type { Launch } from "./launch.ts";
import type { PodFolder, SidecarPorts } from "./pod-folder.ts";

/** The path of a built file. A child process runs built code even when this module is loaded from source. */
export const compiled = (path: string): string =>
  fileURLToPath(new URL(`../../${import.meta.url.endsWith(".ts") ? "dist/" : ""}${path}`, import.meta.url));

const portOf = z.string().transform((endpoint) => Number(/:(\d+)\/?$/.exec(endpoint)?.[1]));
const endpointsSchema = z.object({
  grpc: portOf.pipe(z.int()),
  http: portOf.pipe(z.int()),
  health: portOf.pipe(z.int()),
});
const endpointsFile = (folder: PodFolder) => join(folder.file("sidecar"), "endpoints.json");

/** Undefined until the sidecar listens. */
export const announcedPorts = (folder: PodFolder): SidecarPorts | undefined =>
  readJson(endpointsFile(folder), endpointsSchema);

export const portFlags = (ports?: SidecarPorts): string[] =>
  (["grpc", "http", "health"] as const).flatMap((name) => [`--${name}-port`, String(ports?.[name] ?? 0)]);

/** What a sidecar is told about its server, whichever driver runs it. */
export const serverVariables = (server: GameServer): Record<string, string> => ({
  GAMESERVER_NAME: server.name,
  POD_NAMESPACE: server.namespace,
  LOG_LEVEL: server.spec.sdkServer.logLevel,
});

/** Writes what the sidecar reads, and says how to start it: on `ports`, or else on free ones. */
export function prepareSidecar(
  settings: Settings,
  server: GameServer,
  folder: PodFolder,
  ports?: SidecarPorts,
): Launch {
  mkdirSync(folder.file("sidecar"), PRIVATE_FOLDER);
  rmSync(endpointsFile(folder), { force: true });
  replaceFile(folder.file("token"), signServerToken(settings["gateway.secret"], server));
  return {
    command: [process.execPath, ...SIDECAR_NODE_FLAGS, compiled("services/sidecar/main.js"), ...portFlags(ports)],
    variables: {
      ...serverVariables(server),
      MATCHYARD_GATEWAY_URL: settings["gateway.url"],
      MATCHYARD_TOKEN_FILE: folder.file("token"),
      MATCHYARD_SIDECAR_DIRECTORY: folder.file("sidecar"),
    },
    workingDir: folder.path,
  };
}
