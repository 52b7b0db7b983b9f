import { constants } from "node:os";

/** The code by which shells and Kubernetes report a process that a signal ended. */
export const exitCodeFor = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];
