# Example Prometheus alert rules. List this file under `rule_files`, and scrape /metrics of every
# replica as the job `shunter`, with SHUNTER_ACCESS_TOKEN as the bearer token.
#
# Counters belong to one replica, so they are summed. The gauges of backlog, parked work and quota
# describe the whole store, and every replica reports the same.
groups:
  - name: shunter
    rules:
      - alert: ShunterDown
        expr: absent(up{job="shunter"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica answers, so no pull request gets its CI. Read its log, and start it.

      - alert: ShunterStoreDown
        expr: shunter_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The store is failing, so webhooks are refused. The log has the cause.

      - alert: ShunterBehind
        expr: max(shunter_backlog_age_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A webhook has waited over five minutes. Run `shunter deliveries list`.

      - alert: ShunterWrongSecret
        expr: >-
          sum(rate(shunter_webhooks_total{outcome="unauthorized"}[10m]))
          > sum(rate(shunter_webhooks_total{outcome="stored"}[10m]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Most webhooks have a bad signature. Check SHUNTER_WEBHOOK_SECRET.

      - alert: ShunterParkedWork
        expr: max(shunter_parked_deliveries) > 0
        labels: {severity: warning}
        annotations:
          summary: A handler gave up. Remove the cause, then run `shunter deliveries replay --all`.

      - alert: ShunterTimersFailing
        expr: max(shunter_failing_wakes) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some checks are not kept up to date. `shunter deliveries list` gives the error.

      - alert: ShunterGitHubFailing
        expr: >-
          sum(rate(shunter_api_calls_total{status=~"0|401|5.."}[10m]))
          / sum(rate(shunter_api_calls_total[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the calls to GitHub fail. Run `shunter doctor`.

      - alert: ShunterQuotaLow
        expr: min by (installation) (shunter_api_quota_remaining / shunter_api_quota_limit) < 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Installation {{ $labels.installation }} has under a tenth of its API quota left. Look
            for other users of the App's key.

      - alert: ShunterRateLimited
        expr: max(shunter_rate_limited_lanes) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            A rate limit holds up {{ $value }} pull requests and commits. The dashboard's Server
            page says until when. If it recurs, look for other users of the App's key.

      - alert: ShunterLabelsStarved
        expr: max by (repository) (shunter_starved_labels) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            No runner picks up some jobs of {{ $labels.repository }}. Check the runners that the
            dashboard's fleet page names.

      - alert: ShunterConfigBroken
        expr: max by (repository) (shunter_config_errors) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The config of {{ $labels.repository }} has errors. Run `shunter check` on it.

      - alert: ShunterSuspended
        expr: max by (repository) (shunter_suspended) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The App is suspended on {{ $labels.repository }}. An owner can unsuspend it.

      - alert: ShunterSlowDispatch
        expr: >-
          histogram_quantile(0.9, sum by (le) (rate(shunter_dispatch_delay_seconds_bucket[30m])))
          > 120
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One dispatch in ten takes over two minutes. See the dashboard's Server page.

      - alert: ShunterFailingOver
        expr: sum(increase(shunter_failovers_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Runs are being moved off a starved fleet. The dashboard's fleet page names it.
