// Serves the logs of game Pods. It may read any Pod's log in a game namespace, so it checks that the Pod is the server's.
import { PODS, pathOf } from "../../shared/agones/kube-objects.ts";
import { SIDECAR_NAME } from "../../shared/agones/names.ts";
import { hasStatus } from "../../shared/kube/client.ts";
import { type KubeContext, readPod } from "../../shared/kube/context.ts";
import { isPodOf, type KubePod } from "../../shared/kube/kube-pod.ts";
import { isSidecar, MAX_CHUNK_BYTES, OutputError, type OutputRequest } from "../../shared/service/output-protocol.ts";
import { serveOutput } from "../../shared/service/serve-output.ts";
import { quote } from "../../shared/support/quote.ts";

/** The longest delay that a timer takes. A log is read for as long as its reader stays. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;

function containerOf({ spec }: KubePod, wanted: string): string {
  const names = [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])].map(({ name }) => name);
  if (names.includes(wanted)) return wanted;
  if (isSidecar(wanted)) return SIDECAR_NAME;
  throw new OutputError("invalid", `its pod has no container ${quote(wanted)}; choose from ${names.join(", ")}`);
}

function hasExited({ status }: KubePod, container: string): boolean {
  const statuses = [...(status?.containerStatuses ?? []), ...(status?.initContainerStatuses ?? [])];
  return statuses.some(({ name, state }) => name === container && state?.terminated);
}

async function* inChunks(body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  for await (const data of body) {
    for (let start = 0; start < data.length; start += MAX_CHUNK_BYTES)
      yield data.subarray(start, start + MAX_CHUNK_BYTES);
  }
}

async function openLog(context: KubeContext, request: OutputRequest, signal: AbortSignal) {
  const server = context.reader.state.server(request.key);
  const pod = server && (await readPod(context, server));
  if (!server || !pod || !isPodOf(server, pod)) {
    throw new OutputError(server && !server.pod ? "notStarted" : "gone", "it has no pod");
  }
  const container = containerOf(pod, request.container ?? server.spec.container);
  const query = {
    container,
    tailLines: request.tail?.toString(),
    follow: request.follow?.toString(),
    // To Kubernetes, a run that has ended is the current one until the container is restarted.
    previous: request.previous && !hasExited(pod, container) ? "true" : undefined,
  };
  const path = `${pathOf(PODS, server.namespace, server.name)}/log`;
  try {
    const body = await context.client.open(path, { query, signal, timeoutMs: NO_TIMEOUT_MS });
    return inChunks(body);
  } catch (error) {
    if (hasStatus(error, 404)) throw new OutputError("gone", error.message);
    if (hasStatus(error, 400)) throw new OutputError(query.previous ? "invalid" : "notStarted", error.message);
    throw error;
  }
}

/** Returns a function that stops serving. */
export const serveLogs = (context: KubeContext): (() => void) =>
  serveOutput(context, async (request, signal) => {
    const server = context.reader.state.server(request.key);
    // For a Pod without a node, the API server would answer with an empty log, even if it is to be followed.
    if (server?.pod && !server.pod.nodeName && !server.pod.gone) {
      throw new OutputError("notStarted", server.pod.unschedulable ?? "its pod has no node");
    }
    return openLog(context, request, signal);
  });
