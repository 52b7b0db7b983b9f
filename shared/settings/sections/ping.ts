import { z } from "zod";
import { UserError } from "../../support/errors.ts";
import { integer, port, text, value } from "../define.ts";

const MAX_RATE = 1_000_000;
const udpRate = z.number().min(0).max(MAX_RATE);

export const ping = {
  "ping.host": text("127.0.0.1", "Where the ping service listens."),
  "ping.httpPort": port(8474, "Its HTTP port."),
  "ping.udpPort": port(8474, "Its UDP port."),
  "ping.httpResponse": text("ok", "The body of each HTTP answer. `HTTP_RESPONSE` also sets it."),
  "ping.httpRateLimit": integer(1_000, 1, MAX_RATE, "HTTP requests answered each second, per address."),
  "ping.udpRateLimit": value(
    udpRate,
    20,
    "Datagrams echoed each second, per address and port. Below 1, none are. `UDP_RATE_LIMIT` also sets it.",
  ),
};

/** The settings that Agones's own environment variables give. They apply only where the setting itself is not given. */
export function agonesPingSettings({ HTTP_RESPONSE, UDP_RATE_LIMIT }: Readonly<Record<string, string | undefined>>): {
  "ping.httpResponse"?: string;
  "ping.udpRateLimit"?: number;
} {
  const rate = UDP_RATE_LIMIT?.trim() ? udpRate.safeParse(Number(UDP_RATE_LIMIT)) : undefined;
  if (rate?.error) throw new UserError(`UDP_RATE_LIMIT must be a number from 0 to ${MAX_RATE}`);
  return {
    ...(HTTP_RESPONSE && { "ping.httpResponse": HTTP_RESPONSE }),
    ...(rate && { "ping.udpRateLimit": rate.data }),
  };
}
