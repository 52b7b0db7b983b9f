// The checks of a pod template that its schema cannot state.
import { escapeInvisible, quote } from "../support/quote.ts";
import { getOwn } from "../support/records.ts";
import { type Quantities, quantityValue } from "./field-schemas.ts";
import { type Cause, checkDnsLabel, checkMetadata, invalid, required } from "./metadata.ts";
import type { Container, PodTemplate } from "./specs.ts";

/** The longest qualified name in Kubernetes. A message shows no more of a key than this. */
const LONGEST_KEY = 317;

function* checkResources(container: Container, path: string): Generator<Cause> {
  const { requests = {}, limits = {} } = (container.resources ?? {}) as Record<string, Quantities | undefined>;
  for (const [side, quantities] of Object.entries({ requests, limits })) {
    for (const [name, quantity] of Object.entries(quantities)) {
      const field = `${path}.resources.${side}`;
      const key = escapeInvisible(name.slice(0, LONGEST_KEY));
      if (quantityValue(quantity) < 0) yield invalid(`${field}[${key}]`, "must not be negative");
      const limit = getOwn(limits, name);
      if (limit !== undefined && quantityValue(quantity) > quantityValue(limit)) {
        yield invalid(field, `${key} ${quote(String(quantity))} is more than the limit, ${quote(String(limit))}`);
      }
    }
  }
}

function* containersOf({ spec }: PodTemplate, path: string): Generator<[Container, string]> {
  for (const field of ["initContainers", "containers"] as const) {
    for (const [index, container] of (spec[field] ?? []).entries())
      yield [container, `${path}.spec.${field}[${index}]`];
  }
}

export function* checkPodTemplate(template: PodTemplate, path: string): Generator<Cause> {
  yield* checkMetadata(template.metadata, `${path}.metadata`);
  if (template.spec.containers.length === 0) yield required(`${path}.spec.containers`, "needs at least one container");
  for (const [container, at] of containersOf(template, path)) yield* checkResources(container, at);
}

/** Kubernetes will refuse the Pod for these faults. Agones accepts the template, so they are warnings. */
export function* checkContainerNames(template: PodTemplate, path: string): Generator<Cause> {
  const names = new Set<string>();
  for (const [{ name }, at] of containersOf(template, path)) {
    yield* checkDnsLabel(name, `${at}.name`);
    if (names.has(name)) yield invalid(`${at}.name`, `${quote(name)} is used twice`);
    names.add(name);
  }
}
