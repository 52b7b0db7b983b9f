import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { View } from "../../../../shared/domain/views.ts";
import { messageOf, UserError } from "../../../../shared/support/errors.ts";
import { stringifyJson } from "../../../../shared/support/json.ts";
import { sameValue } from "../../../../shared/support/records.ts";
import type { EditableParts } from "../../../api/edit-checks.ts";
import type { EditResponse } from "../../../api/routes/edits.ts";
import { ApiError, requestJson } from "../client.ts";
import { findStack } from "../endpoints.ts";
import { note, say } from "../output.ts";
import {
  findObjects,
  noResourcesMessage,
  parseSelection,
  type SelectionOptions,
  targetOfView,
  throwIfAny,
} from "../selection.ts";
import { apiPathOf, qualifiedName } from "../targets.ts";
import { type EditedObject, editableParts, headerWith, readEdits, textToEdit, withoutHeader } from "./edit-file.ts";

interface EditOptions extends SelectionOptions {
  output?: "yaml" | "json";
}

/** The variable may hold arguments too, as in `code --wait`, so a shell reads it. */
async function runEditor(path: string): Promise<void> {
  const editor = process.env.KUBE_EDITOR || process.env.EDITOR || "vi";
  const [code, signal] = await once(
    spawn("/bin/sh", ["-c", `${editor} "$1"`, "sh", path], { stdio: "inherit" }),
    "close",
  );
  if (code !== 0)
    throw new UserError(`the editor "${editor}" ended with ${code ?? signal}; KUBE_EDITOR or EDITOR chooses it`);
}

/** Sends each object's changes once, even if the file is opened again because another object was refused. */
class Edits {
  readonly #options: EditOptions;
  readonly #saved = new Map<View, EditableParts>();

  constructor(options: EditOptions) {
    this.#options = options;
  }

  get hasSaved(): boolean {
    return this.#saved.size > 0;
  }

  /** Resolves with the faults that the user can mend in the file. Any other refusal is thrown. */
  async save(objects: EditedObject[]): Promise<string[]> {
    const faults: string[] = [];
    for (const object of objects) {
      try {
        await this.#saveOne(object);
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        const message = `${qualifiedName(targetOfView(object.view))}: ${error.message}`;
        if (error.status !== 400) throw new UserError(message);
        faults.push(message);
      }
    }
    return faults;
  }

  async #saveOne({ view, edited }: EditedObject): Promise<void> {
    const original = this.#saved.get(view) ?? editableParts(view);
    if (sameValue(original, edited)) return;
    const target = targetOfView(view);
    const body = stringifyJson({ uid: view.metadata.uid, original, edited });
    const request = { method: "POST", query: { namespace: target.namespace }, body } as const;
    // The stack is looked up again, because it may have restarted while the editor was open.
    const stack = await findStack(this.#options);
    const { changed, warnings = [] } = await requestJson<EditResponse>(stack, `${apiPathOf(target)}/edit`, request);
    this.#saved.set(view, edited);
    for (const warning of warnings) note(`Warning: ${qualifiedName(target)}: ${warning}`);
    say(`${qualifiedName(target)} ${changed ? "edited" : "skipped"}`);
  }
}

/** Opens the editor until the edit is saved or given up. */
async function editUntilSaved(views: View[], text: Buffer, path: string, options: EditOptions): Promise<void> {
  const edits = new Edits(options);
  let body = text;
  let faults: string[] = [];
  do {
    // JSON has no comments, so a first try with a tool such as jq gets none.
    const header = options.output === "json" && faults.length === 0 ? "" : headerWith(faults);
    await writeFile(path, Buffer.concat([Buffer.from(header), body]));
    await runEditor(path);
    const previous = body;
    body = withoutHeader(await readFile(path));
    if (faults.length > 0 && body.equals(previous)) throw new UserError([...faults, "Edit cancelled."].join("\n"));
    let objects: EditedObject[];
    try {
      objects = readEdits(views, body, basename(path));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      faults = [error.message];
      continue;
    }
    if (objects.length === 0) return note("Edit cancelled, saved file was empty.");
    faults = await edits.save(objects);
  } while (faults.length > 0);
  if (!edits.hasSaved) note("Edit cancelled, no changes made.");
}

export async function edit(words: string[], options: EditOptions): Promise<void> {
  const { output = "yaml" } = options;
  const selection = await parseSelection(words, options, { verb: "edit", kindAloneIsAll: true });
  const { views, missing } = await findObjects(await findStack(options), selection);
  throwIfAny(missing);
  if (views.length === 0) throw new UserError(noResourcesMessage(options));
  if (views.some(({ kind }) => kind === "Node")) {
    throw new UserError("a node belongs to its runtime; see `matchyard cordon` and `matchyard node`");
  }
  const text = await textToEdit(views, output);
  // Only this user can enter the folder. An object may hold secrets.
  const folder = await mkdtemp(join(tmpdir(), "matchyard-edit-"));
  const path = join(folder, `edit.${output}`);
  try {
    await editUntilSaved(views, text, path, options);
  } catch (error) {
    const left = await readFile(path).then(withoutHeader, () => text);
    if (!left.equals(text))
      throw new UserError(`${messageOf(error)}\nA copy of your changes has been stored in ${path}`);
    await rm(folder, { recursive: true });
    throw error;
  }
  await rm(folder, { recursive: true });
}
