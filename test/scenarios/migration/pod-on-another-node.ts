export default {
  name: "a pod on another node is confirmed at once",
  nodes: 2,
  servers: { match: [1, "Allocated"] },
  timeline: [[5, "movePod", "match", 2]],
  expect: [
    [5, "match", "MigrationConfirmed"],
    [5, "match", "MarkedUnhealthy"],
    [5, "match", "MatchEnded"],
  ],
  fates: { match: ["Unhealthy"] },
};
