import { basename } from "node:path";
import { pipeline } from "node:stream/promises";
import { consolePage } from "../../../../shared/console/html.ts";
import { countOf, describeTime } from "../../../../shared/domain/describe-evidence.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { replaceFile } from "../../replay/archive-file.ts";
import { chronicleOf } from "../../replay/console/post-mortem.ts";
import type { Until } from "../../replay/moment.ts";
import type { Recording } from "../../replay/recording.ts";
import { redact } from "../../replay/redact.ts";
import { note, say } from "../output.ts";
import { refuseToReplace } from "../overwriting.ts";

async function checkTarget(out: string): Promise<void> {
  if (out === "-" || out === "") throw new UserError("--html needs the name of a file, such as incident.html");
  await refuseToReplace(out, "page");
}

export async function writePostMortem(
  out: string,
  file: string | undefined,
  recording: Recording,
  until: Until,
  { namespace, unredacted }: { namespace?: string; unredacted?: boolean },
): Promise<void> {
  try {
    await checkTarget(out);
    const shown = unredacted || recording.redacted ? recording : redact(recording);
    const chronicle = await chronicleOf(shown, until, namespace);
    const title = [basename(file ?? "Post-mortem"), ...(namespace ? [`namespace ${namespace}`] : [])].join(", ");
    const { html } = await consolePage({ title, redacted: shown.redacted, chronicle });
    const bytes = await replaceFile(out, (target) => pipeline([html], target));
    const { lives, nodes, startMs, endMs, cut } = chronicle;
    if (cut) note("warning: the history is too long for one page, so its start is left out; export a shorter range");
    const facts = `${countOf(lives.length, "server")}, ${countOf(nodes.length, "node")}, ${bytes} bytes`;
    say(`Wrote ${out} (${facts}), from ${describeTime(startMs)} to ${describeTime(endMs)}`);
    say(
      shown.redacted
        ? "It holds names, labels, addresses and allocation keys. Annotation values and games' output are redacted."
        : "It holds names, labels, addresses and allocation keys, and also annotation values and games' output.",
    );
  } finally {
    await recording.close?.();
  }
}
