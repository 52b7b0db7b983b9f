// What the service and a module's process say to each other. Each order gets one report.
export type Order = { load: Uint8Array; config: Record<string, string> } | { call: string; input: string };

export interface Report {
  output?: string;
  error?: string;
  detail?: string;
  /** The instance cannot be trusted with another call. */
  isSpent?: boolean;
}
