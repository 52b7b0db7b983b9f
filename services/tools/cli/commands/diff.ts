import type { View } from "../../../../shared/domain/views.ts";
import type { ApplyResponse } from "../../../api/routes/changes.ts";
import { requestJson } from "../client.ts";
import { findStack, type GlobalOptions } from "../endpoints.ts";
import { readUserFiles } from "../files.ts";
import { diffObjects } from "../formats/diff.ts";
import { print } from "../output.ts";
import { noteWarnings } from "./apply.ts";

type DiffResponse = ApplyResponse & Record<"live" | "merged", (View | null)[]>;

/** The api works out what `apply` would store, so a default that it fills in is on both sides. */
export async function diff(options: GlobalOptions & { filename: string[]; selector?: string }): Promise<void> {
  const { filename, namespace, selector: labelSelector } = options;
  const stack = await findStack(options);
  for (const { fileName, bytes: body } of await readUserFiles(filename)) {
    const query = { fileName, namespace, labelSelector };
    const response = await requestJson<DiffResponse>(stack, "diff", { method: "POST", query, body });
    noteWarnings(response, fileName);
    for (const [index, merged] of response.merged.entries()) {
      // An earlier copy of an object that the file gives twice is "unchanged" too.
      if (!merged || response.applied[index]?.action === "unchanged") continue;
      const patch = await diffObjects(response.live[index] ?? null, merged);
      if (!patch) continue;
      process.exitCode = 1;
      await print(patch);
    }
  }
}
