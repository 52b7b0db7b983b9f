// Which of a node's addresses is advertised to players.
import { z } from "zod";
import type { Address } from "./entities.ts";

/** In order of preference. Other types, such as Hostname, are never advertised. */
export const ADVERTISED_TYPES = ["ExternalDNS", "ExternalIP", "InternalDNS", "InternalIP"];

const ipSchema = z.union([z.ipv4(), z.ipv6()]);

export const isUsable = ({ type, address }: Address): boolean =>
  type.endsWith("IP") ? ipSchema.safeParse(address).success : address !== "";

/** The first usable address of the most preferred type. */
export function bestAddress(addresses: readonly Address[]): Address | undefined {
  for (const type of ADVERTISED_TYPES) {
    const found = addresses.find((address) => address.type === type && isUsable(address));
    if (found) return found;
  }
  return undefined;
}
