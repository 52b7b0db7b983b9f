import type { SyncedFields } from "../../../shared/agones/synced-fields.ts";
import type { Fingerprint } from "../../../shared/domain/entities.ts";
import { digest } from "../../../shared/support/random.ts";
import { mapValues } from "../../../shared/support/records.ts";

export const fingerprintOf = (
  { state, labels, annotations, counters, lists }: SyncedFields,
  allocations: number,
): Fingerprint => ({
  state,
  allocations,
  labels: mapValues(labels, (value) => digest(value)),
  annotations: mapValues(annotations, (value) => digest(value)),
  counters,
  lists: mapValues(lists, ({ capacity, values }) => ({
    capacity,
    values: values.map((value) => digest(value)).join(""),
  })),
});
