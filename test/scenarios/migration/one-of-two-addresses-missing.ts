export default {
  name: "an address that was there all along has not taken the lost one's place",
  servers: {},
  timeline: [
    [0, "change", 1, "198.51.100.9", "203.0.113.1"],
    [0, "start", "match", 1, "Allocated"],
    [10, "change", 1, "198.51.100.9"],
    [500, "restore", 1],
  ],
  expect: [
    [10, "match", "MigrationSuspected"],
    [500, "match", "MigrationCleared"],
  ],
  fates: { match: ["Allocated"] },
};
