// Metric families on one registry. None of them has a timer, so a process that nobody scrapes does no work for them.
import { createRequire } from "node:module";
import type { Counter, Gauge, Histogram } from "prom-client";

export class MetricFamilies {
  /** Loaded here, since most services make their families only for a scrape, and `up` may never get one. */
  readonly #client: typeof import("prom-client") = createRequire(import.meta.url)("prom-client");
  readonly #registry = new this.#client.Registry();

  gauge<Label extends string = never>(name: string, help: string, labelNames: readonly Label[] = []): Gauge<Label> {
    return new this.#client.Gauge({ name, help, labelNames, registers: [this.#registry] });
  }

  counter<Label extends string = never>(name: string, help: string, labelNames: readonly Label[] = []): Counter<Label> {
    return new this.#client.Counter({ name, help, labelNames, registers: [this.#registry] });
  }

  histogram<Label extends string = never>(
    name: string,
    help: string,
    buckets: number[],
    labelNames: readonly Label[] = [],
  ): Histogram<Label> {
    return new this.#client.Histogram({ name, help, buckets, labelNames, registers: [this.#registry] });
  }

  text(): Promise<string> {
    return this.#registry.metrics();
  }
}

/** Agones's word for a label that has no value. */
export const NONE = "none";
