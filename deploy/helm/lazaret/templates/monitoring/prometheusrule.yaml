{{- if ((.Values.monitoring).alerts).enabled }}
{{- $own := printf "namespace=%q, job=%q" .Release.Namespace (include "lazaret.name" .) }}
{{- $rules := .Files.Get "files/alerts.yaml" | replace "job=\"lazaret\"" $own | fromYamlArray }}
{{- if not (or (int .Values.replicas) (.Values.autoscaling).enabled) }}
{{- $rules = list }}
{{- end }}
{{- if (.Values.webhook).enabled }}
{{- $rules = concat $rules (.Files.Get "files/webhook-alerts.yaml" | fromYamlArray) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "lazaret.metadataWith" (list . .Values.monitoring.labels) | nindent 2 }}
spec:
  groups:
    - name: lazaret
      rules:
        {{- range $rules }}
        {{- if not (has .alert ($.Values.monitoring.alerts.without | default list)) }}
        {{- /* Aggregation drops the label by which alerts are usually routed. */}}
        {{- $_ := set .labels "namespace" $.Release.Namespace }}
        {{- toYaml (list .) | nindent 8 }}
        {{- end }}
        {{- end }}
{{- end }}
