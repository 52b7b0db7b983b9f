// Serves what the containers of local pods have printed. A pod's folder keeps that after its server is deleted.
import { open } from "node:fs/promises";
import type { GameServer } from "../../shared/domain/entities.ts";
import { hasCode } from "../../shared/local/files.ts";
import { isSidecar, OutputError, type OutputRequest } from "../../shared/service/output-protocol.ts";
import { serveOutput } from "../../shared/service/serve-output.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { sleep } from "../../shared/support/clock.ts";
import { quote } from "../../shared/support/quote.ts";
import type { Role } from "./driver.ts";
import { readGrowing, startOfLastLines } from "./output-file.ts";
import { PodFolder, type PodRecord, type StoredPod } from "./pod-folder.ts";

const POLL_MS = 200;

function roleOf(container: string | undefined, server: GameServer | undefined): Role {
  if (isSidecar(container)) return "sidecar";
  // The name of a deleted server's container is no longer known.
  if (container === undefined || container === "game" || !server || container === server.spec.container) return "game";
  const choices = `${server.spec.container} or sidecar`;
  throw new OutputError("invalid", `no container ${quote(container)} runs locally; choose ${choices}`);
}

const hasEnded = ({ exit, failure, retiredMs }: PodRecord): boolean => Boolean(exit || failure || retiredMs);

/** A name may have been used by several servers. Unless one has it now, the last of them is meant. */
function findPod(directory: string, { key, previous }: OutputRequest, server: GameServer | undefined): StoredPod {
  const pods = PodFolder.all(directory).filter(({ record }) => record.server.key === key);
  const endOf = ({ record }: StoredPod) => record.retiredMs ?? Number.MAX_SAFE_INTEGER;
  const newestFirst = pods.toSorted((a, b) => endOf(b) - endOf(a));
  const pod = newestFirst.find(({ record }) =>
    previous ? hasEnded(record) : !server || record.server.uid === server.uid,
  );
  if (pod) return pod;
  if (previous && server && !server.pod?.gone) throw new OutputError("invalid", "it has no run that has ended");
  throw new OutputError(server && !server.pod ? "notStarted" : "gone", "it has no pod");
}

async function openOutput(context: ServiceContext, request: OutputRequest, signal: AbortSignal) {
  const { reader, clock, settings } = context;
  const server = reader.state.server(request.key);
  const role = roleOf(request.container, server);
  const { folder, record } = findPod(settings["local.directory"], request, server);
  const file = await open(folder.file(`${role}.log`)).catch((error: unknown) => {
    if (!hasCode(error, "ENOENT")) throw error;
    const cause = server?.pod?.unschedulable ?? "its container has not been started";
    throw new OutputError(hasEnded(record) ? "gone" : "notStarted", cause);
  });
  const close = () => void file.close().catch(() => {});
  if (signal.aborted) close();
  signal.addEventListener("abort", close);

  function isRunning(): boolean {
    const pod = reader.state.server(request.key)?.pod;
    if (pod?.uid !== record.uid || pod.gone) return false;
    return role === "sidecar" || !(pod.exit || pod.failure);
  }
  let follows = request.follow === true;
  /** After the container's end there is one more read, for what it printed last. */
  async function waitForMore(): Promise<boolean> {
    if (!follows || signal.aborted) return false;
    follows = isRunning();
    await sleep(clock, POLL_MS, signal);
    return true;
  }

  const { size } = await file.stat();
  const start = request.tail === undefined ? 0 : await startOfLastLines(file, size, request.tail);
  return readGrowing(file, start, size, waitForMore);
}

/** Returns a function that stops serving. */
export const serveLogs = (context: ServiceContext): (() => void) =>
  serveOutput(context, (request, signal) => openOutput(context, request, signal));
