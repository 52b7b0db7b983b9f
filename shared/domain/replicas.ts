import { MAX_REPLICAS } from "../agones/names.ts";

/** The size to work towards. An older log, or an autoscaler's policy, may ask for more than the limit. */
export const cappedReplicas = (replicas: number): number => Math.min(replicas, MAX_REPLICAS);
