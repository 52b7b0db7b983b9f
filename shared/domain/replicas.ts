import { MAX_REPLICAS } from "../agones/names.ts";

/** The size that is worked towards. A log from before the limit may ask for more, and so may an autoscaler's policy. */
export const cappedReplicas = (replicas: number): number => Math.min(replicas, MAX_REPLICAS);
