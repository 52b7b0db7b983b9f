// What the package exports. This folder imports nothing else of Matchyard, so that it loads quickly.
export { Client } from "./client.ts";
export { AllocationError, type ErrorReason, MatchyardError } from "./errors.ts";
export type * from "./types.ts";
