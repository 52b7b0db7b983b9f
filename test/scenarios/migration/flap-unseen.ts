export default {
  name: "a flap that the migration service slept through still starts afresh",
  servers: { match: [1, "Allocated"] },
  timeline: [
    [0, "change", 1, "198.51.100.9"],
    [10, "migration", "down"],
    [20, "restore", 1],
    [50, "change", 1, "198.51.100.9"],
    [70, "migration", "up"],
  ],
  expect: [
    [0, "match", "MigrationSuspected"],
    [70, "match", "MigrationCleared"],
    [70, "match", "MigrationSuspected"],
    [130, "match", "MigrationConfirmed"],
    [130, "match", "MarkedUnhealthy"],
    [130, "match", "MatchEnded"],
  ],
  fates: { match: ["Unhealthy"] },
};
