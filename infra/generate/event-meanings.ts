import type { EventType } from "../../shared/domain/events.ts";

/** What each event means, for the reference. A new event type does not compile until it has an entry here. */
export const EVENT_MEANINGS: Record<EventType, string> = {
  NodeRegistered: "A new node was seen, or a node with a known name and a new UID.",
  NodeAddressChanged:
    "A node's addresses changed to this whole list, where `readMs` marks a live read and `late` a change that a shadow found only after a gap.",
  NodeAddressesAwaited: "A shadow will read the node live until these addresses are back, or until `untilMs`.",
  NodeRead:
    "A live read found the node's addresses unchanged, which is logged only while a migration is suspected or a shadow awaits an address.",
  NodeConditionChanged: "Whether the node is ready, cordoned or being deleted has changed.",
  NodeRemoved: "The node no longer exists.",

  PodCreated: "The server's pod exists, and runs Agones's sidecar if `agonesSidecar` is set.",
  PodRefused: "The runtime will not create the server's pod.",
  PodUnschedulable: "No node can take the pod for now.",
  PodScheduled: "The pod was placed on a node.",
  PodIpAssigned: "The pod got IP addresses that were not logged before.",
  ContainerStarted: "The game's container started, and its health is judged from this moment.",
  ContainerExited: "The game's container exited.",
  PodFailed: "The pod as a whole failed.",
  PodTerminating: "The deletion of the pod has begun.",
  PodDeleted: "The pod was seen to be deleted, or a live read did not find it.",

  ObjectObserved: "A resource's Kubernetes object was linked to it or adopted, or an edit of that object was imported.",
  ObjectDeleted: "A resource's Kubernetes object no longer exists.",

  GameServerApplied: "A user created a server, whose spec is logged with its defaults filled in.",
  GameServerCreated: "A set created a server, from the template that was logged with the set.",
  PortsAssigned: "The server's host ports were chosen, and each TCPUDP port was split into two.",
  AddressAssigned:
    "The server got the address that players connect to, and `message` says why if it replaces an earlier one.",
  MigrationSuspected: "The server's address is missing from its node or has changed, and a grace period has begun.",
  MigrationDeadlineMoved: "A different grace period now applies to the suspected migration.",
  MigrationCleared:
    "The suspicion ended without a verdict, for the reason `AddressBack`, `NodeDeleted` or `PodEnding`.",
  MigrationConfirmed:
    "The migration is real, for the reason `AddressChanged`, `AddressMissing`, `NodeReplaced` or `PodMoved`.",
  Readied: "The server was marked Ready, usually by its game or its probe.",
  Reserved: "The server was reserved until `untilMs`, or with no end if that is absent.",
  ReservationExpired: "The server's reservation ran out, which has the same effect as Readied.",
  Allocated:
    "The server was allocated, which sets its `agones.dev/last-allocated` annotation; `via` is `agones` only in a shadow or a take-over.",
  MetadataChanged: "The server's labels or annotations changed, where a null value removes its key.",
  CounterChanged: "One of the server's counters has a new count or capacity.",
  ListChanged: "One of the server's lists changed: `removed` was taken out first, and then `added` was put at the end.",
  PlayersChanged: "The server's players changed: `removed` was taken out first, and then `added` was put at the end.",
  MarkedUnhealthy:
    "The server became Unhealthy, for the reason `GameCrashed`, `HealthCheckFailed`, `PodFailed`, `PodDeleted` or `NodeMigration`; a shadow also logs `PodIssue` and `Unexplained`, and sets `inferred` if Agones gave no reason.",
  EndingExplained: "Agones's own reason for ending a server came late, and replaces the one that a shadow inferred.",
  MarkedError: "The server cannot run, for the reason `InvalidPorts` or `PodRefused`.",
  ShutdownRequested:
    "The server is to shut down, for example because its game asked for that or exited with 0, or its set shrank.",
  MatchEnded:
    "The server's match ended, as `Finished` if the game ended it and otherwise as `CutShort`. It is in the commit of its cause.",
  GameServerRecycled: "A dev server went back to Scheduled, as it was when it was applied.",
  GameServerDeletionRequested: "The server is to be deleted, so the runtime may now delete its pod.",
  GameServerDeleted: "The server was deleted, now that its pod is gone.",

  GameServerSetApplied: "A set was created or updated, and `serverSpec` holds the defaults that its servers take.",
  GameServerSetScaled: "The set's desired size changed.",
  GameServerSetReconfigured: "The set copied its fleet's scheduling strategy and priorities.",
  GameServerSetBackedOff: "The set's servers keep failing before they are Ready, so it backs off until `untilMs`.",
  GameServerSetStalled: "The set's new servers neither fail nor become Ready.",
  GameServerSetCrashLooped:
    "The set's servers keep dying soon after Ready, so it backs off until `untilMs`, and then tries one, which must live for `mustLiveMs`.",
  GameServerSetRecovered: "A server of the set survived or finished a match, which ends the crash loop.",
  GameServerSetDeletionRequested: "The set is to be deleted, with its servers.",
  GameServerSetDeleted: "The set was deleted.",
  FleetApplied: "A user created or updated a fleet.",
  FleetReplicasSet: "A user scaled the fleet.",
  FleetScaled: "An autoscaler set the fleet's size, from the values in `inputs`.",
  UnmetDemandCounted:
    "An allocator summed up the requests that found no Ready server of the fleet since `sinceMs`, and what became of earlier ones.",
  FleetDeletionRequested: "The fleet is to be deleted, with its sets and servers.",
  FleetDeleted: "The fleet was deleted.",

  RolloutStarted: "The fleet has a new template, which is that of `set`, and numbered it as a revision.",
  RolloutPaused:
    "An operator paused the fleet's rollout, which holds the current revision at `percent` of new matches.",
  RolloutResumed: "The fleet's rollout is no longer paused.",
  CanaryPromoted:
    "The new revision may replace the stable one, on the evidence of their matches or by an operator's wish.",
  CanaryRolledBack: "The new revision loses more matches than the stable one, and gets no more.",
  CanaryRetried: "An operator began a new canary for a revision that was rolled back.",

  AutoscalerApplied: "A user created or updated an autoscaler.",
  AutoscalerStatusChanged: "The autoscaler's status differs from the one that was last logged.",
  AutoscalerDeletionRequested: "The autoscaler is to be deleted.",
  AutoscalerDeleted: "The autoscaler was deleted.",

  AllocationPolicyApplied: "A user created or updated a multi-cluster allocation policy.",
  AllocationPolicyDeletionRequested: "The allocation policy is to be deleted.",
  AllocationPolicyDeleted: "The allocation policy was deleted.",
  AllocationKeyAnswered: "A request with an idempotency key was given this server, and `request` is its digest.",
  AllocationKeyForwarded: "A request with an idempotency key is about to be sent to another cluster.",
  AllocationKeyAnsweredRemotely: "The other cluster answered the forwarded request with `reply`.",
  AllocationKeyReleased: "The other cluster certainly took no server, so the idempotency key is free again.",

  MigrationBrakeEngaged: "So many nodes are suspected at once that migration verdicts are held back.",
  MigrationBrakeReleased: "Migration verdicts are no longer held back.",
  PolicySet: "A service logged the settings that its rules decide from.",
  HorizonMoved:
    "Tombstones and expired idempotency keys from before this position are dropped, and a commit that was decided before it is void.",
};
