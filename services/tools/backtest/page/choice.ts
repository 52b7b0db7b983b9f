import type { Result } from "../results.ts";

/** What the views of all candidates share. A candidate is known by its index. */
export interface Choice {
  results: Result[];
  labels: string[];
  chosen: number;
  onChoose(index: number): void;
}
