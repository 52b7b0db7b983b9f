import { storageLimitFor } from "../../../../infra/nats/disk.ts";
import { agonesPingSettings } from "../../../../shared/settings/sections/ping.ts";
import { DEFAULT_SETTINGS, SETTINGS, type Settings } from "../../../../shared/settings/settings.ts";
import { provideMatchmakerTokens } from "../../../api/matchmaker-tokens.ts";
import { dataPathsOf, loadOrCreateSecrets } from "./data-folder.ts";

/**
 * Sets the port of every listener to 0, which stands for a free one. The bounds of the game servers' range have similar
 * names, and are told apart by not accepting 0.
 */
const FREE_PORTS = Object.fromEntries(
  Object.entries(SETTINGS)
    .filter(([key, { schema }]) => /(\.p|P)ort$/.test(key) && schema.safeParse(0).success)
    .map(([key]) => [key, 0]),
);

/** What the user gave, and for the rest what suits a stack in this folder. */
export function stackSettings(given: Partial<Settings>, data: string, anyPorts: boolean): Settings {
  const runsOwnNats = !given["nats.url"];
  const secrets: (keyof Settings)[] = ["api.token", "api.readToken", "gateway.secret"];
  if (runsOwnNats) secrets.push("nats.token");
  const missing = secrets.filter((key) => !given[key]);
  return {
    ...DEFAULT_SETTINGS,
    ...agonesPingSettings(process.env),
    ...(anyPorts && FREE_PORTS),
    "local.directory": dataPathsOf(data).runtime,
    "witness.file": dataPathsOf(data).witness,
    "nats.storeBytes": runsOwnNats ? storageLimitFor(dataPathsOf(data).nats) : 0,
    ...given,
    ...loadOrCreateSecrets(data, missing),
    "api.matchmakerDirectory": provideMatchmakerTokens(data, given),
  };
}
