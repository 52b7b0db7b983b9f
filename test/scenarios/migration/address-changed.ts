export default {
  name: "a changed address is confirmed after the short grace, even under a match",
  servers: { match: [1, "Allocated"] },
  timeline: [[0, "change", 1, "198.51.100.9"]],
  expect: [
    [0, "match", "MigrationSuspected"],
    [60, "match", "MigrationConfirmed"],
    [60, "match", "MarkedUnhealthy"],
    [60, "match", "MatchEnded"],
  ],
  fates: { match: ["Unhealthy"] },
};
