import { MetricFamilies } from "../../../shared/service/metrics.ts";

export interface StoreFigures {
  /** Undefined until it has been measured. */
  usage: { logBytes: number; snapshotBytes: number } | undefined;
  /** Infinity if there is none. */
  budgetBytes: number;
  budgetTrims: number;
  /** Undefined while the log is whole. */
  historyMs: number | undefined;
}

/** What the archivist knows of NATS's storage. */
export function storeMetrics({ usage, budgetBytes, budgetTrims, historyMs }: StoreFigures): Promise<string> {
  const families = new MetricFamilies();
  const used = families.gauge("matchyard_store_bytes", "What one NATS server holds for Matchyard.", ["part"]);
  if (usage) {
    used.set({ part: "log" }, usage.logBytes);
    used.set({ part: "snapshots" }, usage.snapshotBytes);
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
