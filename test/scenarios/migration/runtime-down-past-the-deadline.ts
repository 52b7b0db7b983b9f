export default {
  name: "after an outage of the runtime, a verdict still needs all its reads",
  servers: { match: [1, "Allocated"] },
  timeline: [
    [0, "change", 1, "198.51.100.9"],
    [1, "runtime", "down"],
    [900, "runtime", "up"],
  ],
  expect: [
    [0, "match", "MigrationSuspected"],
    [910, "match", "MigrationConfirmed"],
    [910, "match", "MarkedUnhealthy"],
    [910, "match", "MatchEnded"],
  ],
  fates: { match: ["Unhealthy"] },
};
