// The part of `matchyard sidecar` that talks to the api.
import { readManifests } from "../../../../shared/agones/manifest.ts";
import { DEFAULT_NAMESPACE, DEV_ADDRESS_ANNOTATION } from "../../../../shared/agones/names.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { quote } from "../../../../shared/support/quote.ts";
import type { SidecarTokenReply } from "../../../api/routes/sidecar-tokens.ts";
import type { Attachment, Wanted } from "../../../sidecar/attach.ts";
import { requestJson } from "../client.ts";
import { findStack, type GlobalOptions } from "../endpoints.ts";
import { readUserFile, type UserFile } from "../files.ts";
import { applyFile } from "./apply.ts";

/** Checked before anything is applied, so that a mistake leaves nothing behind. */
function devServerIn({ fileName, bytes }: UserFile, wanted: Wanted): { name: string; namespace: string } {
  const refuse = (why: string) => new UserError(`${fileName}: ${why}`);
  const [manifest, ...others] = readManifests(bytes, { fileName, namespace: wanted.namespace, maxListItems: Infinity });
  if (manifest?.kind !== "GameServer" || others.length > 0) {
    throw refuse("it must hold one GameServer and nothing else; `matchyard apply` takes the rest");
  }
  const { name, namespace, metadata } = manifest;
  if (!Object.hasOwn(metadata.annotations, DEV_ADDRESS_ANNOTATION)) {
    throw refuse(`this is not a dev server; add the annotation ${DEV_ADDRESS_ANNOTATION}, or use --local`);
  }
  if (!name) throw refuse("generateName would make another server at every run; set metadata.name instead");
  if (wanted.name && wanted.name !== name) {
    throw refuse(`it names ${quote(name)}, but --gameserver-name (or GAMESERVER_NAME) is ${quote(wanted.name)}`);
  }
  return { name, namespace };
}

/** `globals` are the options that the command line's own parser has taken already. */
export async function prepareAttachment(flags: Wanted, globals: GlobalOptions = {}): Promise<Attachment> {
  const wanted = { ...flags, ...globals };
  const file = wanted.file ? await readUserFile(wanted.file) : undefined;
  const { name = "", namespace = DEFAULT_NAMESPACE } = file ? devServerIn(file, wanted) : wanted;
  const stack = await findStack(wanted);
  if (file) await applyFile(stack, file, { namespace });
  const path = `gs/${encodeURIComponent(name)}/sidecar-token`;
  const { token } = await requestJson<SidecarTokenReply>(stack, path, { method: "POST", query: { namespace } });
  return { name, namespace, url: stack.api, token };
}
