import { UserError } from "../../../../shared/support/errors.ts";
import { requestJson } from "../client.ts";
import { findStack, type GlobalOptions } from "../endpoints.ts";
import { say } from "../output.ts";
import { changeEach } from "../selection.ts";
import { apiPathOf, parseTargets } from "../targets.ts";

/** Each word is `NAME` or `node/NAME`, after an optional `node`. */
export async function cordon(verb: "cordon" | "uncordon", words: string[], options: GlobalOptions): Promise<void> {
  const names = words.length > 1 && /^(no|nodes?)$/.test(words[0] ?? "") ? words.slice(1) : words;
  const targets = parseTargets(names.map((name) => (name.includes("/") ? name : `node/${name}`)));
  if (targets.some(({ kind }) => kind !== "node")) throw new UserError(`only a node can be ${verb}ed`);
  const stack = await findStack(options);
  const body = JSON.stringify({ unschedulable: verb === "cordon" });
  await changeEach(stack, { targets }, async (target) => {
    const path = `${apiPathOf(target)}/cordon`;
    const { changed } = await requestJson<{ changed: boolean }>(stack, path, { method: "PUT", body });
    say(`node/${target.name} ${changed ? "" : "already "}${verb}ed`);
  });
}
