import { text } from "../define.ts";

export const multiCluster = {
  "allocator.clusterName": text("local", "This cluster's name, returned as `matchyard.dev/cluster`."),
};
