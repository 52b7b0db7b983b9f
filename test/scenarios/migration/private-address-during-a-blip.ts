export default {
  name: "a private address gives way to the public one, but not under a match",
  servers: {},
  timeline: [
    [0, "lose", 1],
    [1, "start", "idle", 1, "Ready"],
    [1, "start", "match", 1, "Allocated"],
    [10, "restore", 1],
  ],
  expect: [[10, "idle", "AddressAssigned"]],
  fates: { idle: ["Ready", "203.0.113.1"], match: ["Allocated", "10.0.0.1"] },
};
