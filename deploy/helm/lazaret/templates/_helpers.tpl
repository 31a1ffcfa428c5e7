{{- define "lazaret.name" -}}
{{- $name := ternary .Release.Name (printf "%s-lazaret" .Release.Name) (contains "lazaret" .Release.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "lazaret.selector" -}}
app.kubernetes.io/name: lazaret
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "lazaret.labels" -}}
{{ include "lazaret.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "lazaret.metadata" -}}
name: {{ include "lazaret.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "lazaret.labels" . | nindent 2 }}
{{- end }}

{{/* Takes the root and more labels. */}}
{{- define "lazaret.metadataWith" -}}
{{- merge (include "lazaret.metadata" (first .) | fromYaml) (dict "labels" (last . | default dict)) | toYaml -}}
{{- end }}

{{- define "lazaret.mostReplicas" -}}
{{- if (.Values.autoscaling).enabled }}{{ .Values.autoscaling.maxReplicas }}{{ else }}{{ .Values.replicas }}{{ end -}}
{{- end }}

{{- define "lazaret.image" -}}
{{- $repository := required "set image.repository to where you pushed Lazaret's image" .Values.image.repository -}}
{{- if .Values.image.digest -}}
{{ $repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{/* What the gateway's and the webhook's pods share. Takes the root and the name of their selector. */}}
{{- define "lazaret.podSettings" -}}
{{- $values := (first .).Values -}}
# A Service's variables could be taken for Lazaret's own, which also start with LAZARET_.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 61337
  runAsGroup: 61337
  fsGroup: 61337
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include (last .) (first .) | nindent 8 }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
priorityClassName: {{ quote $values.priorityClassName }}
nodeSelector: {{- toYaml $values.nodeSelector | nindent 2 }}
tolerations: {{- toYaml $values.tolerations | nindent 2 }}
affinity: {{- toYaml $values.affinity | nindent 2 }}
{{- end }}

{{- define "lazaret.containerSettings" -}}
image: {{ include "lazaret.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* The default is not in values.yaml, where Helm would add it to the user's selector and narrow that. */}}
{{- define "lazaret.sandboxes" -}}
{{- $labelled := dict "matchLabels" (dict "lazaret/sandbox" "true") -}}
{{- ternary dict (.Values.sandboxes.podSelector | default $labelled) .Values.sandboxes.everyPod | toJson -}}
{{- end }}

{{/* Refuses values that would install, and then not do what they seem to. */}}
{{- define "lazaret.check" -}}
{{- if eq (empty .Values.policy.text) (empty .Values.policy.configMap) -}}
{{- fail "give one policy: --set-file policy.text=lazaret.yaml, or --set policy.configMap=NAME" -}}
{{- end -}}
{{- if and .Values.policy.files .Values.policy.configMap -}}
{{- fail "policy.files goes with policy.text; put the files in your own ConfigMap" -}}
{{- end -}}
{{- if and .Values.admin.tokenSecret (not .Values.valkey.url) -}}
{{- fail "the admin API needs valkey.url, or a revocation would reach one replica and end with it" -}}
{{- end -}}
{{- if and .Values.valkey.sentinelPasswordSecret (not (contains "+sentinel://" .Values.valkey.url)) -}}
{{- fail "valkey.sentinelPasswordSecret needs a valkey.url that starts with redis+sentinel:// or rediss+sentinel://" -}}
{{- end -}}
{{- if (.Values.autoscaling).enabled -}}
{{- if not .Values.valkey.url -}}
{{- fail "autoscaling needs valkey.url, or each new replica would refill every sandbox's budgets" -}}
{{- end -}}
{{- if gt (int .Values.autoscaling.minReplicas) (int .Values.autoscaling.maxReplicas) -}}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" -}}
{{- end -}}
{{- end -}}
{{- if and ((.Values.monitoring).serviceMonitor).enabled .Values.networkPolicy.enabled (not .Values.networkPolicy.metricsFrom) -}}
{{- fail "the NetworkPolicy would keep Prometheus out; name its pods in networkPolicy.metricsFrom" -}}
{{- end -}}
{{- if and .Values.sandboxes.everyPod .Values.sandboxes.podSelector -}}
{{- fail "give sandboxes.everyPod or sandboxes.podSelector, not both" -}}
{{- end -}}
{{- $namespaces := .Values.sandboxes.namespaces | default (list .Release.Namespace) -}}
{{- if and (has .Release.Namespace $namespaces) .Values.sandboxes.everyPod -}}
{{- fail "sandboxes.everyPod would cut off the gateway itself; give the sandboxes their own namespace" -}}
{{- end -}}
{{- end }}
