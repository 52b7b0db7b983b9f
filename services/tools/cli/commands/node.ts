import type { Address } from "../../../../shared/domain/entities.ts";
import type { NodeView } from "../../../../shared/domain/views.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { requestJson } from "../client.ts";
import { findStack, type GlobalOptions } from "../endpoints.ts";
import { say } from "../output.ts";
import { addressList } from "../tables.ts";
import { locate } from "../targets.ts";

const pathOf = (name: string): string => locate({ kind: "node", namespace: "", name }).path;

function parseAddress(word: string): Address {
  const [, type, address] = /^([^=]+)=(.+)$/.exec(word) ?? [];
  if (type && address) return { type, address };
  throw new UserError(`"${word}" is not TYPE=ADDRESS, such as ExternalIP=203.0.113.7`);
}

export async function setAddresses(name: string, words: string[], options: GlobalOptions): Promise<void> {
  const call = { method: "PUT", body: JSON.stringify({ addresses: words.map(parseAddress) }) } as const;
  const node = await requestJson<NodeView>(await findStack(options), `${pathOf(name)}/addresses`, call);
  say(`node/${name} has the addresses ${addressList(node.status.addresses)}`);
}

export async function replace(name: string, options: GlobalOptions): Promise<void> {
  const node = await requestJson<NodeView>(await findStack(options), `${pathOf(name)}/replace`, { method: "POST" });
  say(`node/${name} replaced; its UID is now ${node.metadata.uid}`);
}
