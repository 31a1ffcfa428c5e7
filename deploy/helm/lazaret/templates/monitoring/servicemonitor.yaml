{{- if ((.Values.monitoring).serviceMonitor).enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "lazaret.metadataWith" (list . .Values.monitoring.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "lazaret.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      {{- with .Values.monitoring.serviceMonitor.interval }}
      interval: {{ quote . }}
      {{- end }}
{{- end }}
