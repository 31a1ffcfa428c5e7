{{- if (.Values.webhook).enabled }}
{{- include "lazaret.webhook.check" . }}
{{- $webhook := .Values.webhook }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "lazaret.webhook.metadata" . | nindent 2 }}
spec:
  replicas: {{ $webhook.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "lazaret.webhook.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "lazaret.webhook.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      # It calls no cluster, and holds no key but its certificate's.
      automountServiceAccountToken: false
      {{- include "lazaret.podSettings" (list . "lazaret.webhook.selector") | nindent 6 }}
      containers:
        - name: webhook
          {{- include "lazaret.containerSettings" . | nindent 10 }}
          args:
            - webhook
            - --listen=:8443
            - --policy=/etc/lazaret/lazaret.yaml
            - --tls-cert=/run/tls/tls.crt
            - --tls-key=/run/tls/tls.key
            - --drain-delay=5s
            - {{ printf "--image=%s" (include "lazaret.image" .) | quote }}
            {{- with $webhook.agentUid }}
            - --agent-uid={{ int64 . }}
            {{- end }}
            {{- range $name, $secret := $webhook.secrets }}
            - {{ printf "--secret=%s=%s" $name $secret | quote }}
            {{- end }}
            {{- range $name, $value := $webhook.sidecarEnv }}
            - {{ printf "--env=%s=%s" $name $value | replace "$" "$$" | quote }}
            {{- end }}
          ports:
            - {name: https, containerPort: 8443}
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml $webhook.resources | nindent 12 }}
          volumeMounts:
            - {name: policy, mountPath: /etc/lazaret, readOnly: true}
            - {name: tls, mountPath: /run/tls, readOnly: true}
      volumes:
        - name: policy
          configMap: {name: {{ $webhook.policyConfigMap | default .Values.policy.configMap | default (include "lazaret.name" .) | quote }}}
        - name: tls
          secret: {secretName: {{ include "lazaret.webhook.tlsSecret" . | quote }}, defaultMode: 0440}
{{- end }}
