export default {
  name: "a node with a new UID is confirmed at once, though its address is the same",
  servers: { match: [1, "Allocated"] },
  timeline: [[5, "edit", 1, { uid: "another" }]],
  expect: [
    [5, "match", "MigrationConfirmed"],
    [5, "match", "MarkedUnhealthy"],
    [5, "match", "MatchEnded"],
  ],
  fates: { match: ["Unhealthy"] },
};
