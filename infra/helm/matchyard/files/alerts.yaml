# Prometheus alert rules. docs/how-to/runbook.md has a section for each.
groups:
  - name: matchyard
    rules:
      - alert: MatchyardLogDamaged
        expr: matchyard_log_damaged == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has found the log damaged, and decides nothing."
      - alert: MatchyardLogTooNew
        expr: matchyard_log_too_new == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} needs a newer release to read the log, and decides nothing."
      - alert: MatchyardFormatNotRaised
        expr: max(matchyard_log_format_level) < min(matchyard_readable_format_level)
        for: 7d
        labels: { severity: warning }
        annotations:
          summary: "A week after an upgrade, the log is still at format level {{ $value }}."
      - alert: MatchyardLogOutOfReach
        expr: matchyard_reader_current == 0 unless matchyard_log_damaged == 1 unless matchyard_log_too_new == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is not following the log."
      - alert: MatchyardServiceNotReady
        expr: min by (check) (agones_healthcheck_status) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No replica of {{ $labels.check }} is ready."
      - alert: MatchyardWorkFailing
        expr: max by (component) (matchyard_failing_work) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Work of {{ $labels.component }} keeps failing. Its /ready says which, and why."
      - alert: MatchyardMetricsMissing
        expr: absent(matchyard_migration_brake_engaged)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The archivist is not being scraped, so most other alerts cannot fire."
      - alert: MatchyardHistoryShortened
        expr: sum(increase(matchyard_budget_trims_total[1d])) > 0
        labels: { severity: warning }
        annotations:
          summary: "The log does not fit its byte budget, so history is shorter than the retention."
      - alert: MatchyardStoreOverBudget
        expr: sum without (part) (matchyard_store_bytes) / (matchyard_store_budget_bytes > 0) > 1.1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The log and its snapshots take {{ $value }} times their budget, and may fill NATS."
      - alert: MatchyardStoreLimitUnknown
        expr: max(matchyard_store_budget_bytes) == 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "The log has no byte budget, and may fill NATS. Set nats.storeBytes."
      - alert: MatchyardReaderLagging
        expr: matchyard_reader_lag_records > 100
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is {{ $value }} records behind the log."
      - alert: MatchyardClockSkewed
        expr: abs(matchyard_clock_skew_seconds) > 2
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The clock of {{ $labels.instance }} is {{ $value }} s from that of NATS."
      - alert: MatchyardCommitsVoid
        expr: |
          sum by (writer) (rate(matchyard_void_commits_total[5m])) > 1
          and
          sum by (writer) (rate(matchyard_void_commits_total[5m])) / sum by (writer) (rate(matchyard_commits_total[5m])) > 0.75
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Most commits of {{ $labels.writer }} are void."
      - alert: MatchyardStatusLagging
        expr: max(matchyard_status_lag_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Kubernetes objects are {{ $value }} s behind the log."
      - alert: MatchyardBrakeEngaged
        expr: max(matchyard_migration_brake_engaged) == 1
        labels: { severity: critical }
        annotations:
          summary: "Many nodes have lost their addresses at once. Verdicts on matches are on hold."
      - alert: MatchyardServersSuspected
        expr: max by (kind) (matchyard_suspected_servers) > 0
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "The addresses of {{ $value }} servers are {{ $labels.kind }}."
      - alert: MatchyardMatchesLost
        expr: |
          sum by (cause) (
            label_replace(increase(matchyard_matches_ended_total{outcome="CutShort"}[10m]), "cause", "$1", "reason", "(.*)")
          ) > 3
        labels: { severity: critical }
        annotations:
          summary: "Matches are being cut short, with the cause {{ $labels.cause }}."
      - alert: MatchyardPodsUnableToStart
        expr: max(matchyard_pods_unable_to_start) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} game pods have a container that cannot start."
      - alert: MatchyardCanaryRolledBack
        expr: max by (namespace, name) (matchyard_fleet_canary_rolled_back) == 1
        labels: { severity: warning }
        annotations:
          summary: "The new template of the fleet {{ $labels.namespace }}/{{ $labels.name }} lost too many matches, and was rolled back."
      - alert: MatchyardCrashLoop
        expr: max by (namespace, name) (matchyard_fleet_crash_looping) == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "Servers of the fleet {{ $labels.namespace }}/{{ $labels.name }} keep dying soon after Ready."
      - alert: MatchyardFleetStuck
        expr: |
          max by (namespace, name) (matchyard_fleet_stuck) == 1
          unless max by (namespace, name) (matchyard_fleet_canary_rolled_back) == 1
          unless max by (namespace, name) (matchyard_fleet_crash_looping) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "New servers of the fleet {{ $labels.namespace }}/{{ $labels.name }} do not become Ready."
      - alert: MatchyardFleetExhausted
        expr: |
          max by (namespace, name) (agones_fleets_replicas_count{type="ready"}) == 0
          and
          max by (namespace, name) (agones_fleets_replicas_count{type="desired"}) > 0
          unless max by (namespace, name) (matchyard_fleet_scales_from_zero) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The fleet {{ $labels.namespace }}/{{ $labels.name }} has no Ready server."
      - alert: MatchyardRequestsUnserved
        expr: |
          (
            sum by (namespace, fleet_name) (increase(matchyard_refusals_total[5m])) > 0
            or max by (namespace, fleet_name) (matchyard_requests_waiting) > 0
          )
          unless sum by (namespace, fleet_name) (increase(matchyard_requests_served_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Requests for the fleet {{ $labels.namespace }}/{{ $labels.fleet_name }} keep coming, and none gets a server."
      - alert: MatchyardTargetMissed
        expr: |
          (sum by (namespace, fleet_name) (increase(matchyard_requests_missed_total[1h])) > 10)
          / sum by (namespace, fleet_name) (
            increase(matchyard_requests_served_total[1h])
            - increase(matchyard_requests_served_late_total[1h])
            + increase(matchyard_requests_missed_total[1h])
          )
          > 5 * (1 - (max by (namespace, fleet_name) (matchyard_availability_target) > 0))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "In the last hour, {{ $value | humanizePercentage }} of the requests for the fleet {{ $labels.namespace }}/{{ $labels.fleet_name }} found no Ready server."
      - alert: MatchyardAutoscalerUnable
        expr: max by (namespace, name) (agones_fleet_autoscalers_able_to_scale) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The autoscaler {{ $labels.namespace }}/{{ $labels.name }} cannot scale its fleet."
      - alert: MatchyardAllocationsFailing
        expr: |
          sum(rate(agones_gameserver_allocations_duration_seconds_count{status="error"}[5m]))
          / sum(rate(agones_gameserver_allocations_duration_seconds_count[5m])) > 0.05
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Over 5% of allocation requests end in an error."
