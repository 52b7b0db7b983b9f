import { storeBytesIn } from "../../../../infra/nats/room.ts";
import { agonesPingSettings } from "../../../../shared/settings/sections/ping.ts";
import { DEFAULT_SETTINGS, SETTINGS, type Settings } from "../../../../shared/settings/settings.ts";
import { keptSecrets, layoutOf } from "./folder.ts";

/** A listener's port takes 0 for a free one, which the bounds of the game servers' range do not. */
const FREE_PORTS = Object.fromEntries(
  Object.entries(SETTINGS)
    .filter(([key, { schema }]) => /(\.p|P)ort$/.test(key) && schema.safeParse(0).success)
    .map(([key]) => [key, 0]),
);

/** What the user gave, and for the rest what suits a stack in this folder. */
export function stackSettings(given: Partial<Settings>, data: string, anyPorts: boolean): Settings {
  const needed = [
    "api.token",
    "api.readToken",
    "gateway.secret",
    ...(given["nats.url"] ? [] : (["nats.token"] as const)),
  ] as const;
  const missing = needed.filter((key) => !given[key]);
  return {
    ...DEFAULT_SETTINGS,
    ...agonesPingSettings(process.env),
    ...(anyPorts && FREE_PORTS),
    "local.directory": layoutOf(data).runtime,
    "witness.file": layoutOf(data).witness,
    "nats.storeBytes": given["nats.url"] ? 0 : storeBytesIn(layoutOf(data).nats),
    ...given,
    ...keptSecrets(data, missing),
  };
}
