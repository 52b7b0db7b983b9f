import { readdirSync, readFileSync } from "node:fs";
import { NEWEST_LEVEL } from "../../../../shared/domain/format.ts";
import type { State } from "../../../../shared/domain/state.ts";
import type { Head } from "../../../../shared/log/log.ts";
import type { Reader } from "../../../../shared/log/reader.ts";
import { MetricFamilies } from "../../../../shared/service/metrics.ts";
import { systemClock as clock } from "../../../../shared/support/clock.ts";
import { describeKubeClient } from "./kube-client.ts";

/** A scrape is most needed while NATS is away, so it waits no longer than this for it. */
const HEAD_TIMEOUT_MS = 1_000;

interface HeadSample {
  head: Head;
  /** How far this machine's clock is ahead of the log's. */
  skewMs: number;
}

async function sampleHead(reader: Reader): Promise<HeadSample | undefined> {
  const askedMs = clock.monotonic();
  let cancel = () => {};
  const timeout = new Promise<undefined>((resolve) => {
    cancel = clock.after(HEAD_TIMEOUT_MS, () => resolve(undefined));
  });
  const head = await Promise.race([reader.log.head().catch(() => undefined), timeout]).finally(cancel);
  if (!head) return undefined;
  // The log read its clock at some time during the request, so only what lies outside that span is skew.
  const latestMs = clock.now();
  const earliestMs = latestMs - (clock.monotonic() - askedMs);
  const closestMs = Math.min(Math.max(head.nowMs, earliestMs), latestMs);
  return { head, skewMs: closestMs - head.nowMs };
}

/** Undefined until the reader has met the log. */
function stateOf(reader: Reader | undefined): State | undefined {
  try {
    return reader?.state;
  } catch {
    return undefined;
  }
}

function describeLinuxProcess(families: MetricFamilies): void {
  const [, kibibytes] = /^VmSize:\s*(\d+)/m.exec(readFileSync("/proc/self/status", "utf8")) ?? [];
  families.gauge("process_virtual_memory_bytes", "Virtual memory.").set(Number(kibibytes) * 1024);
  families.gauge("process_open_fds", "Open files and sockets.").set(readdirSync("/proc/self/fd").length);
}

interface ProcessStatus {
  /** What is checked for readiness: the process as a whole, or each of its services. */
  name: string | readonly string[];
  notReadyReason(name: string): string | undefined;
  reader(): Reader | undefined;
}

/** The metrics that every process has. They can be read before it has reached NATS. */
export class ProcessMetrics {
  readonly #status: ProcessStatus;
  #sampling: Promise<HeadSample | undefined> | undefined;

  constructor(status: ProcessStatus) {
    this.#status = status;
  }

  async text(): Promise<string> {
    const families = new MetricFamilies();
    await this.#describeReader(families);
    const health = families.gauge("agones_healthcheck_status", "0 if the service is ready, 1 if not.", ["check"]);
    for (const check of [this.#status.name].flat()) health.set({ check }, this.#status.notReadyReason(check) ? 1 : 0);
    // prom-client's own process metrics would sample the event loop a hundred times a second.
    const { user, system } = process.cpuUsage();
    families.counter("process_cpu_seconds_total", "User and system CPU time.").inc((user + system) / 1e6);
    families.gauge("process_resident_memory_bytes", "Resident memory.").set(process.memoryUsage.rss());
    families.gauge("process_start_time_seconds", "When it started.").set(Math.round(performance.timeOrigin / 1000));
    if (process.platform === "linux") describeLinuxProcess(families);
    describeKubeClient(families);
    return families.text();
  }

  async #describeReader(families: MetricFamilies): Promise<void> {
    const reader = this.#status.reader();
    if (reader) {
      // Scrapes that overlap share one request.
      this.#sampling ??= sampleHead(reader).finally(() => {
        this.#sampling = undefined;
      });
    }
    const sample = await this.#sampling;
    const set = (name: string, help: string, value: number | boolean) => families.gauge(name, help).set(Number(value));
    set("matchyard_reader_current", "1 while connected to the log and caught up with it.", reader?.current ?? false);
    set("matchyard_log_damaged", "1 once this process has found the log damaged.", reader?.damage !== undefined);
    set("matchyard_log_too_new", "1 once it has stopped at a newer release's record.", reader?.newer !== undefined);
    set("matchyard_readable_format_level", "The highest format level that this process reads.", NEWEST_LEVEL);
    const state = stateOf(reader);
    if (!state) return;
    const { position, logId } = state;
    set("matchyard_reader_position", "The last record that this process has read.", position);
    // Until it has caught up, the level may be that of the past.
    if (reader?.current) set("matchyard_log_format_level", "The log's format level.", state.level);
    if (sample?.head.logId !== logId) return;
    set("matchyard_reader_lag_records", "Records not yet read.", Math.max(0, sample.head.position - position));
    set("matchyard_clock_skew_seconds", "How far this machine's clock is ahead of the log's.", sample.skewMs / 1000);
  }
}
