{{- if ((.Values.monitoring).dashboard).enabled }}
{{- $labels := .Values.monitoring.dashboard.labels | default (dict "grafana_dashboard" "1") }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "lazaret.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "lazaret.labels" . | fromYaml) $labels | toYaml | nindent 4 }}
data:
  lazaret.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
