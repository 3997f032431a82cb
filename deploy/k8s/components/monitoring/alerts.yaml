# What is under `spec` is a rule file for any Prometheus.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: perdure
  labels: {app.kubernetes.io/part-of: perdure}
spec:
  groups:
    - name: perdure
      rules:
        - alert: PerdureServiceDown
          expr: max by (namespace, component) (up{job="perdure"}) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No {{ $labels.component }} pod answers. Read their logs.

        - alert: PerdureShardsUnowned
          # The second half makes it 0, not nothing, when there is no executor.
          expr: >-
            (sum by (namespace) (perdure_shards_owned)
            or 0 * count by (namespace) (up{job="perdure"})) < 256
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: Only {{ $value }} of 256 shards have an executor. Check the executors and NATS.

        - alert: PerdureShardsContested
          expr: sum by (namespace) (perdure_shards_owned) > 256
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Executors disagree on who owns what. Check that each of them reaches NATS.

        - alert: PerdureStalled
          expr: >-
            sum by (namespace) (perdure_agents_overdue) > 0
            and sum by (namespace) (rate(perdure_frames_appended_total[5m])) == 0
          # With the 5 minutes above, longer than a tool may take by default.
          for: 12m
          labels: {severity: critical}
          annotations:
            summary: Agents have work to do, and nothing is logged. Check NATS and its disks.

        - alert: PerdureGatewayErrors
          expr: >-
            sum by (namespace) (rate(perdure_http_request_seconds_count{status=~"5.."}[5m]))
            / sum by (namespace) (rate(perdure_http_request_seconds_count[5m])) > 0.05
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: Over 5% of HTTP requests fail. Read the gateways' logs.

        - alert: PerdureOverloaded
          expr: sum by (namespace) (rate(perdure_requests_refused_total[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Executors refuse requests with 429. Add executors, or find the busy agent.

        - alert: PerdureBacklog
          expr: sum by (namespace) (perdure_invocations_queued) > 1000
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Over 1,000 invocations wait. Add executors, or find the busy agent.

        - alert: PerdureAgentsParked
          expr: sum by (namespace) (increase(perdure_agents_parked_total[15m])) > 0
          labels: {severity: warning}
          annotations:
            summary: An agent kept killing its worker. `perdure agent list` shows which.

        - alert: PerdureAgentsHalted
          expr: sum by (namespace) (increase(perdure_agents_halted_total[15m])) > 0
          labels: {severity: warning}
          annotations:
            summary: An agent has stopped, as diverged or corrupt. `perdure agent list` shows which.

        - alert: PerdureIndexBehind
          expr: max by (namespace) (perdure_oplog_index_lag) > 10000
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Lists and searches are stale. Check PostgreSQL and the oplog service.

        - alert: PerdureRecordStalled
          expr: max by (namespace) (perdure_record_stalled) > 0
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: The record is held up, and so logs are not trimmed. Read its service's log.

        - alert: PerdureRecordIndexBehind
          expr: min by (namespace) (perdure_record_index_lag) > 10000
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Searches of the record are stale. Check PostgreSQL and the record service.

        - alert: PerdureSpansDropped
          expr: sum by (namespace) (increase(perdure_oplog_spans_dropped_total[15m])) > 0
          labels: {severity: warning}
          annotations:
            summary: Traces are being lost. Check the collector.
