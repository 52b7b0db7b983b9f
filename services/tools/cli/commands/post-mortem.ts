// `replay --html`, which writes the console with a history built in.
import { basename } from "node:path";
import { pipeline } from "node:stream/promises";
import { consolePage } from "../../../../shared/console/html.ts";
import { describeTime, pluralize } from "../../../../shared/domain/describe.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { replaceFile } from "../../replay/archive-file.ts";
import { buildHistory } from "../../replay/console/history-builder.ts";
import type { Recording, Until } from "../../replay/recording.ts";
import { redact } from "../../replay/redact.ts";
import { checkOverwrite } from "../files.ts";
import { note, say } from "../output.ts";

async function checkOutputPath(path: string): Promise<void> {
  if (path === "-" || path === "") throw new UserError("--html needs the name of a file, such as incident.html");
  await checkOverwrite(path, "page");
}

export async function writePostMortem(
  path: string,
  archivePath: string | undefined,
  recording: Recording,
  until: Until,
  { namespace, unredacted }: { namespace?: string; unredacted?: boolean },
): Promise<void> {
  try {
    await checkOutputPath(path);
    const published = unredacted || recording.redacted ? recording : redact(recording);
    const history = await buildHistory(published, until, namespace);
    const name = basename(archivePath ?? "Post-mortem");
    const title = namespace ? `${name}, namespace ${namespace}` : name;
    const { html } = await consolePage({ title, redacted: published.redacted, history: history });
    const bytes = await replaceFile(path, (target) => pipeline([html], target));
    const { servers, nodes, startMs, endMs, cut } = history;
    if (cut) note("warning: the history is too long for one page, so its start is left out; export a shorter range");
    const facts = `${pluralize(servers.length, "server")}, ${pluralize(nodes.length, "node")}, ${bytes} bytes`;
    say(`Wrote ${path} (${facts}), from ${describeTime(startMs)} to ${describeTime(endMs)}`);
    say(
      published.redacted
        ? "It holds names, labels, addresses and allocation keys. Annotation values and games' output are redacted."
        : "It holds names, labels, addresses and allocation keys, and also annotation values and games' output.",
    );
  } finally {
    await recording.close?.();
  }
}
