{{- include "lazaret.check" . -}}
{{- $tls := ternary "" "tls:" (empty .Values.tlsSecret) -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "lazaret.metadata" . | nindent 2 }}
spec:
  {{- if not (.Values.autoscaling).enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "lazaret.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "lazaret.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "lazaret.name" . }}
      automountServiceAccountToken: {{ or .Values.serviceAccount.reviewTokens .Values.serviceAccount.mountToken }}
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 10 }}
      {{- include "lazaret.podSettings" (list . "lazaret.selector") | nindent 6 }}
      containers:
        - name: lazaret
          {{- include "lazaret.containerSettings" . | nindent 10 }}
          args:
            - serve
            - --replica
            - --policy=/etc/lazaret/lazaret.yaml
            - --state=/var/lib/lazaret
            - --listen={{ $tls }}:3128
            - --metrics=:9090
            - --drain={{ .Values.drainSeconds }}s
            # Nodes go on sending connections for a moment after a pod is told to stop.
            - --drain-delay=5s
            {{- with .Values.valkey.url }}
            - {{ printf "--valkey=%s" . | quote }}
            {{- end }}
            {{- if .Values.valkey.sentinelPasswordSecret }}
            - --sentinel-password-file=/run/sentinel/password
            {{- end }}
            {{- if .Values.admin.tokenSecret }}
            - --admin={{ $tls }}:9091
            {{- end }}
            {{- if $tls }}
            - --tls-cert=/run/tls/tls.crt
            - --tls-key=/run/tls/tls.key
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- with .Values.valkey.passwordSecret }}
            - name: LAZARET_VALKEY_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: password}
            {{- end }}
            {{- with .Values.admin.tokenSecret }}
            - name: LAZARET_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: token}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          envFrom: {{- toYaml .Values.envFrom | nindent 12 }}
          ports:
            - {name: proxy, containerPort: 3128}
            - {name: metrics, containerPort: 9090}
            {{- if .Values.admin.tokenSecret }}
            - {name: admin, containerPort: 9091}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: policy, mountPath: /etc/lazaret, readOnly: true}
            - {name: keys, mountPath: /var/lib/lazaret, readOnly: true}
            {{- if $tls }}
            - {name: tls, mountPath: /run/tls, readOnly: true}
            {{- end }}
            {{- if .Values.valkey.sentinelPasswordSecret }}
            - {name: sentinel, mountPath: /run/sentinel, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: policy
          projected:
            defaultMode: 0440
            sources:
              - configMap: {name: {{ .Values.policy.configMap | default (include "lazaret.name" .) | quote }}}
              {{- range .Values.policy.secrets }}
              - secret: {name: {{ quote . }}}
              {{- end }}
        - name: keys
          secret: {secretName: {{ quote .Values.keysSecret }}, defaultMode: 0440}
        {{- with .Values.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
        {{- with .Values.valkey.sentinelPasswordSecret }}
        - name: sentinel
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
