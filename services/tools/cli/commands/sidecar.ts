// The part of `matchyard sidecar` that talks to the api.
import { readManifests } from "../../../../shared/agones/manifest.ts";
import { DEFAULT_NAMESPACE, DEV_ADDRESS_ANNOTATION } from "../../../../shared/agones/names.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { quote } from "../../../../shared/support/quote.ts";
import type { SidecarTokenResponse } from "../../../api/routes/sidecar-tokens.ts";
import type { Attachment, DevServerRequest } from "../../../sidecar/command.ts";
import { requestJson } from "../client.ts";
import { findStack, type GlobalOptions } from "../endpoints.ts";
import { readUserFile, type UserFile } from "../files.ts";
import { applyFile } from "./apply.ts";

/** The file is checked before anything is applied, so that a mistake leaves nothing behind. */
function devServerIn({ fileName, bytes }: UserFile, options: DevServerRequest): { name: string; namespace: string } {
  const fileError = (problem: string) => new UserError(`${fileName}: ${problem}`);
  const [manifest, ...others] = readManifests(bytes, {
    fileName,
    namespace: options.namespace,
    maxListItems: Infinity,
  });
  if (manifest?.kind !== "GameServer" || others.length > 0) {
    throw fileError("it must hold one GameServer and nothing else; `matchyard apply` takes the rest");
  }
  const { name, namespace, metadata } = manifest;
  if (!Object.hasOwn(metadata.annotations, DEV_ADDRESS_ANNOTATION)) {
    throw fileError(`this is not a dev server; add the annotation ${DEV_ADDRESS_ANNOTATION}, or use --local`);
  }
  if (!name) throw fileError("generateName would make another server at every run; set metadata.name instead");
  if (options.name && options.name !== name) {
    throw fileError(`it names ${quote(name)}, but --gameserver-name (or GAMESERVER_NAME) is ${quote(options.name)}`);
  }
  return { name, namespace };
}

/** `globals` are the global options that came before `sidecar`, which commander has parsed already. */
export async function prepareAttachment(flags: DevServerRequest, globals: GlobalOptions = {}): Promise<Attachment> {
  const options = { ...flags, ...globals };
  const file = options.file ? await readUserFile(options.file) : undefined;
  const { name = "", namespace = DEFAULT_NAMESPACE } = file ? devServerIn(file, options) : options;
  const stack = await findStack(options);
  if (file) await applyFile(stack, file, { namespace });
  const path = `gs/${encodeURIComponent(name)}/sidecar-token`;
  const { token } = await requestJson<SidecarTokenResponse>(stack, path, { method: "POST", query: { namespace } });
  return { name, namespace, url: stack.api, token };
}
