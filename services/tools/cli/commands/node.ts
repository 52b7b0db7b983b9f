import type { Address } from "../../../../shared/domain/entities.ts";
import type { NodeView } from "../../../../shared/domain/views.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { requestJson } from "../client.ts";
import { findStack, type GlobalOptions } from "../endpoints.ts";
import { say } from "../output.ts";
import { formatAddresses } from "../tables.ts";
import { apiPathOf } from "../targets.ts";

const nodePath = (name: string): string => apiPathOf({ kind: "node", name });

function parseAddress(word: string): Address {
  const [, type, address] = /^([^=]+)=(.+)$/.exec(word) ?? [];
  if (type && address) return { type, address };
  throw new UserError(`"${word}" is not TYPE=ADDRESS, such as ExternalIP=203.0.113.7`);
}

export async function setNodeAddresses(name: string, words: string[], options: GlobalOptions): Promise<void> {
  const request = { method: "PUT", body: JSON.stringify({ addresses: words.map(parseAddress) }) } as const;
  const node = await requestJson<NodeView>(await findStack(options), `${nodePath(name)}/addresses`, request);
  say(`node/${name} has the addresses ${formatAddresses(node.status.addresses)}`);
}

export async function replaceNode(name: string, options: GlobalOptions): Promise<void> {
  const node = await requestJson<NodeView>(await findStack(options), `${nodePath(name)}/replace`, { method: "POST" });
  say(`node/${name} replaced; its UID is now ${node.metadata.uid}`);
}
