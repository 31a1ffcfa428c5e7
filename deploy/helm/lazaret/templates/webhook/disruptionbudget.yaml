{{- if and (.Values.webhook).enabled (gt (int (.Values.webhook).replicas) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "lazaret.webhook.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "lazaret.webhook.selector" . | nindent 6 }}
{{- end }}
