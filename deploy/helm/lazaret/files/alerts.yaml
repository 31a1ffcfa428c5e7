# Prometheus rules. The chart puts its own Service's labels in place of job="lazaret".
- alert: LazaretDown
  expr: absent(lazaret_ready{job="lazaret"} == 1)
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: No replica is ready, so sandboxes have no way out.
- alert: LazaretReplicaNotReady
  expr: lazaret_ready{job="lazaret"} == 0
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: "{{ $labels.pod }} takes no traffic. Its /readyz says why."
- alert: LazaretPolicyStale
  expr: lazaret_policy_stale{job="lazaret"} == 1
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: "{{ $labels.pod }} cannot load the new policy, and enforces the old one."
- alert: LazaretPoliciesDiffer
  expr: count(count by (version) (lazaret_policy_info{job="lazaret"})) > 1
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: The replicas enforce {{ $value }} different policies.
- alert: LazaretKeysStale
  expr: lazaret_keys_stale{job="lazaret"} == 1
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: "{{ $labels.pod }} cannot use its key files, and would not start again."
- alert: LazaretSecretStale
  expr: max by (secret) (lazaret_secret_stale{job="lazaret"}) > 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: "{{ $value }} sources of {{ $labels.secret }} fail to refresh."
- alert: LazaretCAExpiresSoon
  expr: min(lazaret_ca_expiry_timestamp_seconds{job="lazaret"}) - time() < 30 * 86400
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: The CA expires within 30 days. Run `lazaret ca rotate`.
- alert: LazaretValkeyDown
  expr: lazaret_valkey_up{job="lazaret"} == 0
  for: 30s
  labels: {severity: critical}
  annotations:
    summary: "{{ $labels.pod }} cannot reach Valkey, and refuses all traffic after --valkey-grace."
- alert: LazaretValkeyFull
  expr: max(lazaret_valkey_full{job="lazaret"}) == 1
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: Valkey refuses writes, so new revocations and budgets are not shared.
- alert: LazaretFleetSplit
  expr: min(lazaret_replicas{job="lazaret"}) < count(lazaret_valkey_up{job="lazaret"} == 1)
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: A replica sees fewer replicas than there are. Check that all use the same Valkey.
- alert: LazaretFailsRequests
  expr: >-
    sum by (reason) (rate(lazaret_decisions_total{job="lazaret", reason=~"overloaded|secret_unavailable"}[5m]))
    / scalar(sum(rate(lazaret_decisions_total{job="lazaret"}[5m]))) > 0.05
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: Over 5% of requests fail as {{ $labels.reason }}.
- alert: LazaretDescriptorsLow
  expr: process_open_fds{job="lazaret"} / process_max_fds{job="lazaret"} > 0.8
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: "{{ $labels.pod }} uses over 80% of its file descriptors."
# A counter appears with its first event, which increase() alone would miss.
- alert: LazaretSandboxAlert
  expr: >-
    sum by (task, signal, action) (
      increase(lazaret_alerts_total{job="lazaret"}[10m]) > 0
      or (lazaret_alerts_total{job="lazaret"} unless lazaret_alerts_total{job="lazaret"} offset 10m))
  labels: {severity: warning}
  annotations:
    summary: A sandbox of {{ $labels.task }} raised {{ $labels.signal }}. The audit trail names it.
