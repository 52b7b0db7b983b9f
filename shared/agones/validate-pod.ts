import type { Container, PodTemplate } from "../domain/specs.ts";
import { quote } from "../support/quote.ts";
import { own } from "../support/records.ts";
import { type Cause, checkDnsLabel, checkMetadata, invalid, required } from "./metadata.ts";
import { amountOf, type Quantities } from "./quantities.ts";
import { formatPath } from "./structure.ts";

function* checkResources(container: Container, path: string): Generator<Cause> {
  const { requests = {}, limits = {} } = (container.resources ?? {}) as Record<string, Quantities | undefined>;
  for (const [side, quantities] of Object.entries({ requests, limits })) {
    for (const [name, quantity] of Object.entries(quantities)) {
      const field = `${path}.${formatPath(["resources", side, name])}`;
      const limit = own(limits, name);
      if (amountOf(quantity) < 0) yield invalid(field, "must not be negative");
      else if (limit !== undefined && amountOf(quantity) > amountOf(limit)) {
        yield invalid(field, `${quote(String(quantity))} is more than the limit, ${quote(String(limit))}`);
      }
    }
  }
}

export function* checkPodTemplate({ metadata, spec }: PodTemplate, path: string): Generator<Cause> {
  yield* checkMetadata(metadata, `${path}.metadata`);
  if (spec.containers.length === 0) yield required(`${path}.spec.containers`, "needs at least one container");
  const names = new Set<string>();
  for (const field of ["initContainers", "containers"] as const) {
    for (const [index, container] of (spec[field] ?? []).entries()) {
      const at = `${path}.spec.${field}[${index}]`;
      yield* checkDnsLabel(container.name, `${at}.name`);
      if (names.has(container.name)) {
        yield { path: `${at}.name`, type: "FieldValueDuplicate", message: `${quote(container.name)} is used twice` };
      }
      names.add(container.name);
      yield* checkResources(container, at);
    }
  }
}
