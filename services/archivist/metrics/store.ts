import { MetricFamilies } from "../../../shared/service/metrics.ts";
import type { StoreUsage } from "../rules/budget.ts";

export interface StoreStats {
  /** Undefined until it has been measured. */
  usage: StoreUsage | undefined;
  /** Infinity if there is none. */
  budgetBytes: number;
  /** How many trims the budget has forced. */
  budgetTrims: number;
  /** How far back the log reaches. Undefined until it has been trimmed. */
  historyMs: number | undefined;
}

/** What the archivist knows of NATS's storage. */
export function storeMetrics({ usage, budgetBytes, budgetTrims, historyMs }: StoreStats): Promise<string> {
  const families = new MetricFamilies();
  const used = families.gauge("matchyard_store_bytes", "What one NATS server holds for Matchyard.", ["part"]);
  if (usage) {
    used.set({ part: "log" }, usage.logBytes);
    used.set({ part: "snapshots" }, usage.snapshotBytes);
    used.set({ part: "matches" }, usage.matchIndexBytes);
  }
  families
    .gauge("matchyard_store_budget_bytes", "What the log and its snapshots may take. 0 if there is no budget.")
    .set(Number.isFinite(budgetBytes) ? budgetBytes : 0);
  families.counter("matchyard_budget_trims_total", "Trims that the budget forced.").inc(budgetTrims);
  families
    .gauge("matchyard_trimmed_history_seconds", "How far back a trimmed log reaches. 0 while the log is whole.")
    .set((historyMs ?? 0) / 1000);
  return families.text();
}
