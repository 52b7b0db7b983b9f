export default {
  name: "a missing address gives matches the long grace, and idle servers the short one",
  servers: { idle: [1, "Ready"], match: [1, "Allocated"], reserved: [1, "Reserved"] },
  timeline: [[0, "lose", 1]],
  expect: [
    [0, "idle", "MigrationSuspected"],
    [0, "match", "MigrationSuspected"],
    [0, "reserved", "MigrationSuspected"],
    [60, "idle", "MigrationConfirmed"],
    [60, "idle", "MarkedUnhealthy"],
    [600, "match", "MigrationConfirmed"],
    [600, "match", "MarkedUnhealthy"],
    [600, "match", "MatchEnded"],
    [600, "reserved", "MigrationConfirmed"],
    [600, "reserved", "MarkedUnhealthy"],
  ],
  fates: { match: ["Unhealthy"] },
};
