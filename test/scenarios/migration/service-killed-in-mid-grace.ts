export default {
  name: "a migration service killed in mid-grace keeps the deadline",
  servers: { match: [1, "Allocated"] },
  timeline: [
    [0, "change", 1, "198.51.100.9"],
    [20, "migration", "down"],
    [45, "migration", "up"],
  ],
  expect: [
    [0, "match", "MigrationSuspected"],
    [60, "match", "MigrationConfirmed"],
    [60, "match", "MarkedUnhealthy"],
    [60, "match", "MatchEnded"],
  ],
  fates: { match: ["Unhealthy"] },
};
