{{- if and (.Values.webhook).enabled .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "lazaret.webhook.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "lazaret.webhook.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    # With no peers, anyone: a chart cannot know the API server's address.
    - ports: [{port: 8443, protocol: TCP}]
      {{- with .Values.networkPolicy.webhookFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
