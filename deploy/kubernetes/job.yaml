# An ordinary Job, before the sidecar is added:
#
#   lazaret inject --image IMAGE job.yaml | kubectl apply -f -
apiVersion: batch/v1
kind: Job
metadata:
  name: agent
spec:
  backoffLimit: 0
  template:
    # For the webhook, in place of `inject`:
    # metadata: {annotations: {lazaret/task: agent}}
    spec:
      restartPolicy: Never
      securityContext:
        runAsUser: 1000
      containers:
        - name: agent
          image: registry.example.com/agent:1.0
          env:
            - name: ANTHROPIC_API_KEY
              valueFrom:
                secretKeyRef: {name: model-keys, key: anthropic}
