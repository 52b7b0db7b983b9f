import { UserError } from "../../../../shared/support/errors.ts";
import { type VersionInfo, versionInfo } from "../../../../shared/support/version.ts";
import { isNotFound, requestJson } from "../client.ts";
import { findStack, type GlobalOptions } from "../endpoints.ts";
import { print, printData } from "../output.ts";

/** As with kubectl, the client's version is printed even if the server's cannot be had. */
export async function version(options: GlobalOptions & { client?: boolean; output?: "json" | "yaml" }): Promise<void> {
  const clientVersion = versionInfo();
  let serverVersion: VersionInfo | undefined;
  try {
    if (!options.client) serverVersion = await requestJson<VersionInfo>(await findStack(options), "version");
  } catch (error) {
    throw isNotFound(error) ? new UserError("the api does not tell its version, so it is older than 0.2.0") : error;
  } finally {
    const serverLine = serverVersion ? `\nServer Version: ${serverVersion.gitVersion}` : "";
    if (options.output) await printData({ clientVersion, serverVersion }, options.output);
    else await print(`Client Version: ${clientVersion.gitVersion}${serverLine}`);
  }
}
