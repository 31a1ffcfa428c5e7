{{- define "lazaret.webhook.name" -}}
{{ include "lazaret.name" . | trunc 55 | trimSuffix "-" }}-webhook
{{- end }}

{{/* Another name than the gateway's, whose Service must not select these pods. */}}
{{- define "lazaret.webhook.selector" -}}
app.kubernetes.io/name: lazaret-webhook
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "lazaret.webhook.labels" -}}
{{ merge (include "lazaret.webhook.selector" . | fromYaml) (include "lazaret.labels" . | fromYaml) | toYaml }}
{{- end }}

{{- define "lazaret.webhook.metadata" -}}
name: {{ include "lazaret.webhook.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "lazaret.webhook.labels" . | nindent 2 }}
{{- end }}

{{- define "lazaret.webhook.host" -}}
{{ include "lazaret.webhook.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "lazaret.webhook.tlsSecret" -}}
{{- include "lazaret.webhook.check" . -}}
{{- $maker := ternary "certificate" "tls" .Values.webhook.tls.certManager -}}
{{ .Values.webhook.tls.secret | default (printf "%s-%s" (include "lazaret.webhook.name" .) $maker) }}
{{- end }}

{{- define "lazaret.webhook.check" -}}
{{- $tls := .Values.webhook.tls -}}
{{- if not $tls -}}
{{- fail "the webhook's defaults are missing: upgrade with --reset-then-reuse-values, not --reuse-values" -}}
{{- end -}}
{{- if and $tls.secret $tls.certManager -}}
{{- fail "give webhook.tls.secret or webhook.tls.certManager, not both" -}}
{{- end -}}
{{- if ne (empty $tls.secret) (empty $tls.caBundle) -}}
{{- fail "webhook.tls.secret and webhook.tls.caBundle go together" -}}
{{- end -}}
{{- if hasKey .Values.podAnnotations "lazaret/task" -}}
{{- fail "with lazaret/task in podAnnotations, the webhook's pods would wait for the webhook" -}}
{{- end -}}
{{- end }}

{{/* What all its entries in the two configurations share. Takes the root, a path and the CA. */}}
{{- define "lazaret.webhook.entry" -}}
{{- $root := index . 0 -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: Fail
timeoutSeconds: 10
namespaceSelector: {{ toJson $root.Values.webhook.namespaceSelector }}
clientConfig:
  service:
    name: {{ include "lazaret.webhook.name" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
    path: {{ index . 1 }}
  {{- with index . 2 }}
  caBundle: {{ . }}
  {{- end }}
{{- end }}

{{/* New pods that name a task, and their debug containers. No other pod waits for the webhook. */}}
{{- define "lazaret.webhook.newContainers" -}}
rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers]}
matchConditions:
  - name: names-a-task
    expression: has(object.metadata.annotations) && 'lazaret/task' in object.metadata.annotations
{{- end }}
