# Tests of the alerts on demand, and of those that name a service.
# Run them with `promtool test rules infra/prometheus/alerts.test.yaml`.
rule_files: [alerts.yaml]
tests:
  - name: a fleet with a buffer of 0 may have matches and no Ready server
    interval: 1m
    input_series:
      - { series: 'agones_fleets_replicas_count{namespace="eu",name="zero",type="ready"}', values: 0x20 }
      - { series: 'agones_fleets_replicas_count{namespace="eu",name="zero",type="desired"}', values: 2x20 }
      - { series: 'matchyard_fleet_scales_from_zero{namespace="eu",name="zero"}', values: 1x20 }
      - { series: 'agones_fleets_replicas_count{namespace="eu",name="full",type="ready"}', values: 0x20 }
      - { series: 'agones_fleets_replicas_count{namespace="eu",name="full",type="desired"}', values: 2x20 }
      - { series: 'matchyard_fleet_scales_from_zero{namespace="eu",name="full"}', values: 0x20 }
    alert_rule_test:
      - alertname: MatchyardFleetExhausted
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: eu, name: full }
            exp_annotations: { summary: The fleet eu/full has no Ready server. }

  - name: refusals and waits are a fault only while they go on and nobody is served
    interval: 1m
    input_series:
      - { series: 'matchyard_refusals_total{namespace="eu",fleet_name="refusing"}', values: 0+5x20 }
      - { series: 'matchyard_requests_served_total{namespace="eu",fleet_name="refusing"}', values: 3x20 }
      - { series: 'matchyard_requests_waiting{namespace="eu",fleet_name="waiting"}', values: 1x20 }
      - { series: 'matchyard_refusals_total{namespace="eu",fleet_name="busy"}', values: 0+5x20 }
      - { series: 'matchyard_requests_served_total{namespace="eu",fleet_name="busy"}', values: 0+1x20 }
      - { series: 'matchyard_refusals_total{namespace="eu",fleet_name="once"}', values: 0x11 1x8 }
    alert_rule_test:
      - alertname: MatchyardRequestsUnserved
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: eu, fleet_name: refusing }
            exp_annotations: { summary: "Requests for the fleet eu/refusing keep coming, and none gets a server." }
          - exp_labels: { severity: warning, namespace: eu, fleet_name: waiting }
            exp_annotations: { summary: "Requests for the fleet eu/waiting keep coming, and none gets a server." }

  - name: a target is missed at five times the misses that it allows
    interval: 1m
    input_series:
      - { series: 'matchyard_availability_target{namespace="eu",fleet_name="far"}', values: 0.99x90 }
      - { series: 'matchyard_requests_served_total{namespace="eu",fleet_name="far"}', values: 0+96x90 }
      - { series: 'matchyard_requests_served_late_total{namespace="eu",fleet_name="far"}', values: 0+6x90 }
      - { series: 'matchyard_requests_missed_total{namespace="eu",fleet_name="far"}', values: 0+10x90 }
      - { series: 'matchyard_availability_target{namespace="eu",fleet_name="near"}', values: 0.99x90 }
      - { series: 'matchyard_requests_served_total{namespace="eu",fleet_name="near"}', values: 0+100x90 }
      - { series: 'matchyard_requests_served_late_total{namespace="eu",fleet_name="near"}', values: 0+2x90 }
      - { series: 'matchyard_requests_missed_total{namespace="eu",fleet_name="near"}', values: 0+2x90 }
      - { series: 'matchyard_availability_target{namespace="eu",fleet_name="none"}', values: 0x90 }
      - { series: 'matchyard_requests_served_total{namespace="eu",fleet_name="none"}', values: 0+9x90 }
      - { series: 'matchyard_requests_served_late_total{namespace="eu",fleet_name="none"}', values: 0+9x90 }
      - { series: 'matchyard_requests_missed_total{namespace="eu",fleet_name="none"}', values: 0+9x90 }
    alert_rule_test:
      - alertname: MatchyardTargetMissed
        eval_time: 80m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: eu, fleet_name: far }
            exp_annotations:
              summary: In the last hour, 10% of the requests for the fleet eu/far found no Ready server.

  - name: in a process that runs several services, an alert names the one at fault
    interval: 1m
    input_series:
      - { series: 'agones_healthcheck_status{instance="one",check="kube-runtime"}', values: 1x10 }
      - { series: 'agones_healthcheck_status{instance="one",check="archivist"}', values: 0x10 }
      - { series: 'matchyard_failing_work{instance="one",component="kube-runtime"}', values: 0x10 }
      - { series: 'matchyard_failing_work{instance="one",component="archivist"}', values: 1x10 }
      - { series: 'matchyard_migration_brake_engaged{instance="one"}', values: 0x10 }
    alert_rule_test:
      - alertname: MatchyardServiceNotReady
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, check: kube-runtime }
            exp_annotations: { summary: No replica of kube-runtime is ready. }
      - alertname: MatchyardWorkFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, component: archivist }
            exp_annotations: { summary: "Work of archivist keeps failing. Its /ready says which, and why." }
      - { alertname: MatchyardMetricsMissing, eval_time: 10m, exp_alerts: [] }
      - alertname: MatchyardMetricsMissing
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "The archivist is not being scraped, so most other alerts cannot fire." }
