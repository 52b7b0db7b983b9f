export default {
  name: "an address that is back clears, and a later suspicion starts afresh",
  servers: { match: [1, "Allocated"] },
  timeline: [
    [0, "change", 1, "198.51.100.9"],
    [50, "restore", 1],
    [55, "change", 1, "198.51.100.9"],
  ],
  expect: [
    [0, "match", "MigrationSuspected"],
    [50, "match", "MigrationCleared"],
    [55, "match", "MigrationSuspected"],
    [115, "match", "MigrationConfirmed"],
    [115, "match", "MarkedUnhealthy"],
    [115, "match", "MatchEnded"],
  ],
  fates: { match: ["Unhealthy"] },
};
