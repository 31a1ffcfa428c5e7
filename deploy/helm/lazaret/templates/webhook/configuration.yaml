{{- if (.Values.webhook).enabled }}
{{- $name := include "lazaret.webhook.name" . }}
{{- $ca := .Values.webhook.tls.caBundle | b64enc }}
{{- if not (or .Values.webhook.tls.secret .Values.webhook.tls.certManager) }}
{{- /* Made in this file, since each call of genCA gives another. An upgrade keeps the one in use. */}}
{{- $secret := include "lazaret.webhook.tlsSecret" . }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $secret).data }}
{{- if not $data }}
{{- $host := include "lazaret.webhook.host" . }}
{{- $root := genCA "Lazaret webhook CA" 3650 }}
{{- $leaf := genSignedCert $name nil (list $host) 3650 $root }}
{{- $data = dict "ca.crt" (b64enc $root.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
{{- $ca = get $data "ca.crt" }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $secret }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lazaret.webhook.labels" . | nindent 4 }}
data: {{- toYaml $data | nindent 2 }}
{{- end }}
{{- $metadata := dict "name" (printf "%s.%s" $name .Release.Namespace) "labels" (include "lazaret.webhook.labels" . | fromYaml) }}
{{- if .Values.webhook.tls.certManager }}
{{- $_ := set $metadata "annotations" (dict "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name)) }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- toYaml $metadata | nindent 2 }}
webhooks:
  - name: inject.lazaret.internal
    # To confine the containers that later webhooks add.
    reinvocationPolicy: IfNeeded
    {{- include "lazaret.webhook.entry" (list . "/mutate" $ca) | nindent 4 }}
    {{- include "lazaret.webhook.newContainers" . | nindent 4 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- toYaml $metadata | nindent 2 }}
webhooks:
  - name: containers.lazaret.internal
    {{- include "lazaret.webhook.entry" (list . "/validate" $ca) | nindent 4 }}
    {{- include "lazaret.webhook.newContainers" . | nindent 4 }}
  # Only an update that will be denied is sent, so an outage holds up no kubelet and no controller.
  - name: updates.lazaret.internal
    {{- include "lazaret.webhook.entry" (list . "/validate" $ca) | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status]}
    matchConditions:
      - name: names-a-task
        expression: >-
          [object, oldObject].exists(pod,
            has(pod.metadata.annotations) && 'lazaret/task' in pod.metadata.annotations)
      - name: changes-the-sidecar
        expression: >-
          !has(object.metadata.annotations) || !has(oldObject.metadata.annotations)
          || [object, oldObject].exists(pod, pod.metadata.annotations.exists(name,
            name.startsWith('lazaret/')
            && object.metadata.annotations[?name] != oldObject.metadata.annotations[?name]))
          || object.spec.?initContainers.orValue([]).filter(c, c.name in ['lazaret', 'lazaret-init']).map(c, c.image)
          != oldObject.spec.?initContainers.orValue([]).filter(c, c.name in ['lazaret', 'lazaret-init']).map(c, c.image)
  # A binding's annotations are copied to its pod.
  - name: bindings.lazaret.internal
    {{- include "lazaret.webhook.entry" (list . "/validate" $ca) | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [bindings, pods/binding]}
    matchConditions:
      - name: sets-an-annotation
        expression: >-
          has(object.metadata.annotations)
          && object.metadata.annotations.exists(name, name.startsWith('lazaret/'))
{{- end }}
