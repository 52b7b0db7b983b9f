services:
  archivist:
    environment:
      # The first snapshot would otherwise take ten minutes.
      MATCHYARD_ARCHIVIST_SNAPSHOT_SECONDS: 5
