// Fills the volume that the containers of docker-compose.yml read. Credentials are made once and then kept.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { provideMatchmakerTokens } from "../../services/api/matchmaker-tokens.ts";
import { dataFolder, type Endpoints, endpointsFile } from "../../services/tools/cli/endpoints.ts";
import { loadOrCreateSecrets, writePrivateJson } from "../../services/tools/launcher/up/data-folder.ts";
import { givenSettings } from "../../shared/settings/load.ts";
import { storageLimitFor } from "../nats/disk.ts";
import { natsConfiguration } from "../nats/server.ts";

const data = dataFolder({});
const secrets = loadOrCreateSecrets(data, ["api.token", "api.readToken", "gateway.secret", "nats.token"]);
const { "api.token": token, "api.readToken": readToken, "nats.token": natsToken } = secrets;
if (!token || !readToken || !natsToken) throw new Error("a secret was not made");
const write = (name: string, text: string) => writeFileSync(join(data, name), text, { mode: 0o600, flush: true });

const natsDirectory = "/var/lib/matchyard/nats";
// The archivist finds this limit and keeps within it. Unlike a full disk, reaching it calls for no restart of NATS.
const storeBytes = storageLimitFor(natsDirectory);
const natsConf = natsConfiguration({
  host: "0.0.0.0",
  port: 4222,
  directory: natsDirectory,
  token: natsToken,
  storeBytes,
});
write("nats.conf", `${natsConf}http: 127.0.0.1:8222\n`);
write("token", token);
write("read-token", readToken);
provideMatchmakerTokens(data, givenSettings({ environment: process.env }));
writePrivateJson(endpointsFile(data), {
  api: "http://api:8470",
  allocatorHttp: "http://allocator:8472",
  allocatorGrpc: "allocator:8471",
  token,
  readToken,
} satisfies Endpoints);
