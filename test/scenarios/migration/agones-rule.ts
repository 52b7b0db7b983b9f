export default {
  name: "graces of 0 with 1 confirmation end a match at the first mismatch",
  policy: { graceSeconds: 0, allocatedGraceSeconds: 0, confirmations: 1 },
  servers: { match: [1, "Allocated"] },
  timeline: [
    [5, "lose", 1],
    [5.001, "restore", 1],
  ],
  expect: [
    [5, "match", "MigrationSuspected"],
    [5, "match", "MigrationConfirmed"],
    [5, "match", "MarkedUnhealthy"],
    [5, "match", "MatchEnded"],
  ],
  fates: { match: ["Unhealthy"] },
};
