import { withoutOutput } from "../domain/game-output.ts";
import type { Archive } from "./archive.ts";

/**
 * Withholds what crashed games last printed. It changes the archive's base in place. The decisions still verify, since
 * a verdict quotes the output just as the pod's report has it.
 */
export function withoutGameOutput<Source extends Archive>(archive: Source): Source {
  const { base } = archive;
  for (const server of [...base.all("gs")]) {
    const { pod, ending } = server;
    if (!pod?.exit) continue;
    base.put(server.key, {
      ...server,
      pod: { ...pod, exit: withoutOutput(pod.exit) },
      ...(ending && { ending: withoutOutput(ending) }),
    });
  }
  async function* records() {
    for await (const record of archive.records) {
      const commits = record.commits.map((commit) => ({ ...commit, events: commit.events.map(withoutOutput) }));
      yield { ...record, commits };
    }
  }
  return { ...archive, records: records() };
}
