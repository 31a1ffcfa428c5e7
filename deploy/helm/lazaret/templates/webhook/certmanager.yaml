{{- if and (.Values.webhook).enabled ((.Values.webhook).tls).certManager }}
{{- $name := include "lazaret.webhook.name" . }}
# A lasting CA signs the certificate. If that signed itself, each renewal would be an outage: the API
# server would trust only the new one before the pods have it.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lazaret.webhook.labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lazaret.webhook.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: Lazaret webhook CA
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  secretName: {{ $name }}-ca
  issuerRef: {kind: Issuer, name: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "lazaret.webhook.metadata" . | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "lazaret.webhook.metadata" . | nindent 2 }}
spec:
  dnsNames: [{{ include "lazaret.webhook.host" . }}]
  secretName: {{ include "lazaret.webhook.tlsSecret" . }}
  issuerRef: {kind: Issuer, name: {{ $name }}}
{{- end }}
