groups:
  - name: gavel
    rules:
      - alert: GavelAbsent
        expr: absent(gavel_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Gavel controller is being scraped.
          description: Canaries keep their traffic, and may not be judged. Look at the controller's pods.
          runbook_url: https://github.com/gavel-judge/gavel/blob/main/docs/runbook.md#gavelabsent

      # The range remembers a shard whose pods have all gone.
      - alert: GavelHasNoLeader
        expr: group by (namespace, shard) (last_over_time(gavel_leader[6h])) unless on (namespace, shard) gavel_leader == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of Gavel leads{{ with $labels.shard }} the shard {{ . }}{{ end }}.
          description: Canaries keep their traffic, and are not judged. Look at the controller's pods and its Lease.
          runbook_url: https://github.com/gavel-judge/gavel/blob/main/docs/runbook.md#gavelhasnoleader

      - alert: GavelTrafficAlarm
        expr: max by (experiment_namespace, experiment) (gavel_experiment_alarm) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The traffic of {{ $labels.experiment_namespace }}/{{ $labels.experiment }} does not follow its outcome.
          description: A rejected canary may still serve. See `gavel status {{ $labels.experiment }} -n {{ $labels.experiment_namespace }}`.
          runbook_url: https://github.com/gavel-judge/gavel/blob/main/docs/runbook.md#gaveltrafficalarm

      - alert: GavelCanaryUnjudged
        expr: max by (experiment_namespace, experiment) (gavel_experiment_overdue_seconds) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The canary of {{ $labels.experiment_namespace }}/{{ $labels.experiment }} has traffic, and is not being judged.
          description: Its next look has been due for {{ $value | humanizeDuration }}.
          runbook_url: https://github.com/gavel-judge/gavel/blob/main/docs/runbook.md#gavelcanaryunjudged

      - alert: GavelRolloutNeedsAPerson
        expr: max by (experiment_namespace, experiment, reason) (gavel_experiment_phase{phase="Paused", reason!~"Paused|AwaitingApproval"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Gavel has paused {{ $labels.experiment_namespace }}/{{ $labels.experiment }} ({{ $labels.reason }}).
          description: See `gavel status {{ $labels.experiment }} -n {{ $labels.experiment_namespace }}`, then resume or abort.
          runbook_url: https://github.com/gavel-judge/gavel/blob/main/docs/runbook.md#gavelrolloutneedsaperson

      - alert: GavelLooksLate
        expr: histogram_quantile(0.99, sum by (namespace, shard, le) (rate(gavel_look_lag_seconds_bucket[10m]))) > 15
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One in a hundred of Gavel's looks is {{ $value | humanizeDuration }} late.
          description: The metrics store is slow, or the controller needs more CPU or another shard.
          runbook_url: https://github.com/gavel-judge/gavel/blob/main/docs/runbook.md#gavellookslate

      - alert: GavelMetricReadsFailing
        expr: |
          sum by (namespace, shard, result) (rate(gavel_metric_reads_total{result!="ok"}[5m]))
            / ignoring (result) group_left sum by (namespace, shard) (rate(gavel_metric_reads_total[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of Gavel's reads from the metrics store end as {{ $labels.result }}."
          description: Rollouts hold, and are rolled back after analysis.maxBlindDuration without an answer.
          runbook_url: https://github.com/gavel-judge/gavel/blob/main/docs/runbook.md#gavelmetricreadsfailing

      - alert: GavelCannotStore
        expr: |
          sum by (namespace, controller) (
            rate(controller_runtime_reconcile_errors_total[2m]) and on (instance) gavel_leader == 1
          ) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Gavel's {{ $labels.controller }} controller keeps failing.
          description: A decision that cannot be stored moves no traffic, a rollback included. The controller's log has the cause.
          runbook_url: https://github.com/gavel-judge/gavel/blob/main/docs/runbook.md#gavelcannotstore

      - alert: GavelNotificationsLost
        expr: sum by (namespace, kind, reason) (increase(gavel_notifications_lost_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Gavel has given up {{ $labels.kind }} notifications ({{ $labels.reason }}).
          description: The controller's log names the Experiment, and its status.deliveries the cause.
          runbook_url: https://github.com/gavel-judge/gavel/blob/main/docs/runbook.md#gavelnotificationslost
