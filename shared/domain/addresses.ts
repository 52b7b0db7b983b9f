import { z } from "zod";
import type { Address } from "./entities.ts";

/** Best first. Other types, such as Hostname, are never advertised. */
export const ADVERTISED_TYPES = ["ExternalDNS", "ExternalIP", "InternalDNS", "InternalIP"];

const ip = z.union([z.ipv4(), z.ipv6()]);

export const isUsable = ({ type, address }: Address): boolean =>
  type.endsWith("IP") ? ip.safeParse(address).success : address !== "";

/** The one of a node's addresses that players are given. */
export function bestAddress(addresses: readonly Address[]): Address | undefined {
  for (const type of ADVERTISED_TYPES) {
    const found = addresses.find((address) => address.type === type && isUsable(address));
    if (found) return found;
  }
  return undefined;
}
