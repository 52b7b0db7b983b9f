export default {
  name: "on a node that is not Ready, a match gets only the short grace",
  servers: { match: [1, "Allocated"] },
  timeline: [
    [0, "lose", 1],
    [10, "edit", 1, { ready: false }],
  ],
  expect: [
    [0, "match", "MigrationSuspected"],
    [10, "match", "MigrationDeadlineMoved"],
    [60, "match", "MigrationConfirmed"],
    [60, "match", "MarkedUnhealthy"],
    [60, "match", "MatchEnded"],
  ],
  fates: { match: ["Unhealthy"] },
};
