{{- if gt (int (include "lazaret.mostReplicas" .)) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "lazaret.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "lazaret.selector" . | nindent 6 }}
{{- end }}
