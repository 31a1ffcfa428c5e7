# The API server counts these calls, so Prometheus must scrape it.
- alert: LazaretWebhookUnreachable
  expr: >-
    sum(rate(apiserver_admission_webhook_rejection_count{name=~".+[.]lazaret[.]internal", error_type="calling_webhook_error"}[5m])) > 0
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: The API server cannot call Lazaret's webhook, and refuses every pod that names a task.
