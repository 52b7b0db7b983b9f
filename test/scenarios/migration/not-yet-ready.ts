export default {
  name: "a server that is not yet Ready is re-addressed instead",
  servers: { young: [1, "Scheduled"] },
  timeline: [[0, "change", 1, "198.51.100.9"]],
  expect: [
    [0, "young", "MigrationSuspected"],
    [60, "young", "MigrationConfirmed"],
    [60, "young", "AddressAssigned"],
  ],
  fates: { young: ["Scheduled", "198.51.100.9"] },
};
