// Allocation load over Agones's gRPC protocol, and nothing else, so it can be aimed at Agones too:
//   node test/benchmarks/load.mjs http://HOST:PORT --fleet NAME [--callers 50] [--requests 1000] [--cert F --key F --ca F]
// It writes the frames itself, because a stock client would take much of the machine that it is measuring.
import { readFileSync } from "node:fs";
import { connect } from "node:http2";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { AllocationRequestSchema, AllocationResponseSchema } from "../../dist/shared/protos/generated/allocation_pb.js";

const HEADERS = {
  ":method": "POST",
  ":path": "/allocation.AllocationService/Allocate",
  "content-type": "application/grpc",
  te: "trailers",
};
const FRAME_HEADER_BYTES = 5;

export const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];

function frameOf(namespace, fleet) {
  const gameServerSelectors = [{ matchLabels: { "agones.dev/fleet": fleet } }];
  const message = toBinary(
    AllocationRequestSchema,
    create(AllocationRequestSchema, { namespace, gameServerSelectors }),
  );
  const header = Buffer.alloc(FRAME_HEADER_BYTES);
  header.writeUInt32BE(message.length, 1);
  return Buffer.concat([header, message]);
}

export function allocationClient(url, { namespace = "default", fleet, tls = {} }) {
  const session = connect(url, tls);
  const frame = frameOf(namespace, fleet);
  const allocate = () =>
    new Promise((resolve, reject) => {
      const chunks = [];
      let status;
      const readStatus = (headers) => {
        status ??= headers["grpc-status"];
      };
      const call = session.request(HEADERS).on("response", readStatus).on("trailers", readStatus).on("error", reject);
      call.on("data", (chunk) => chunks.push(chunk)).on("end", () => resolve({ code: Number(status), chunks }));
      call.end(frame);
    });
  return { allocate, close: () => session.close() };
}

/**
 * Callers are spread over `urls`, and each makes its next request when it has the last answer, or `gapMs` later. The
 * load ends after so many `requests`, or so many `seconds`.
 */
export async function runLoad(urls, options) {
  const { callers, requests = Infinity, seconds: forSeconds = Infinity, gapMs, ...target } = options;
  const clients = urls.map((url) => allocationClient(url, target));
  const answers = [];
  const latenciesMs = [];
  let remaining = requests;
  const startMs = performance.now();
  const caller = async (_, number) => {
    while (remaining > 0 && performance.now() - startMs < forSeconds * 1000) {
      remaining -= 1;
      const askedMs = performance.now();
      answers.push(await clients[number % clients.length].allocate());
      latenciesMs.push(performance.now() - askedMs);
      if (gapMs) await sleep(gapMs);
    }
  };
  await Promise.all(Array.from({ length: callers }, caller));
  const seconds = (performance.now() - startMs) / 1000;
  for (const client of clients) client.close();
  const allocated = answers.filter(({ code }) => code === 0);
  const nameIn = ({ chunks }) =>
    fromBinary(AllocationResponseSchema, Buffer.concat(chunks).subarray(FRAME_HEADER_BYTES)).gameServerName;
  const names = allocated.map(nameIn);
  return {
    names,
    perSecond: allocated.length / seconds,
    p50Ms: percentile(latenciesMs, 0.5),
    p99Ms: percentile(latenciesMs, 0.99),
    errors: answers.length - allocated.length,
    repeats: allocated.length - new Set(names).size,
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const options = Object.fromEntries(
    ["fleet", "namespace", "callers", "requests", "cert", "key", "ca"].map((name) => [name, { type: "string" }]),
  );
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const { fleet, namespace, callers = 50, requests = 1000, ...files } = values;
  if (!fleet || positionals.length === 0) throw new Error("give the allocator's URL and --fleet");
  const tls = Object.fromEntries(Object.entries(files).map(([name, path]) => [name, readFileSync(path)]));
  const counts = { callers: Number(callers), requests: Number(requests) };
  const { names: _names, ...figures } = await runLoad(positionals, { fleet, namespace, tls, ...counts });
  console.log(figures);
}
