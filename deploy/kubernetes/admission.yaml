# In a namespace labelled `lazaret/sidecar=required`, admits only pods as `lazaret inject` or the webhook makes them.
# Pod Security cannot: even its `baseline` level refuses the init step. Needs Kubernetes 1.30.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lazaret-sidecar
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  # A pod from before the policy can still lose its finalizers and be deleted.
  matchConditions:
    - {name: new-or-changed, expression: "oldObject == null || object.spec != oldObject.spec"}
  variables:
    # What you give `inject --image`. List two while you upgrade.
    - name: images
      expression: "['registry.example.com/lazaret:0.1.0']"
    - name: first
      expression: object.spec.?initContainers.orValue([])
    - name: own
      expression: variables.first.filter(c, c.name in ['lazaret-init', 'lazaret'])
    - name: agents
      expression: >-
        variables.first.filter(c, !(c.name in ['lazaret-init', 'lazaret']))
        + object.spec.containers + object.spec.?ephemeralContainers.orValue([])
  validations:
    - message: the pod must start with Lazaret's init step and sidecar; use `lazaret inject`, or the annotation lazaret/task
      expression: >-
        size(variables.own) == 2
        && variables.first[0].name == 'lazaret-init' && variables.first[1].name == 'lazaret'
        && variables.first[0].args[0] == 'sidecar-init' && variables.first[1].args[0] == 'serve'
        && variables.first[0].args.all(a, a == 'sidecar-init' || a.startsWith('--inbound='))
        && variables.own.all(c, c.image in variables.images && !has(c.command))
    - message: an agent's container needs a runAsUser that is neither root nor the sidecar's 61337
      expression: >-
        variables.agents.all(c, !(
          c.?securityContext.?runAsUser.orValue(object.spec.?securityContext.?runAsUser.orValue(0))
          in [0, 61337]))
    - message: every container must drop all capabilities and forbid privilege escalation
      expression: >-
        (variables.own + variables.agents).all(c,
          !c.?securityContext.?allowPrivilegeEscalation.orValue(true)
          && !c.securityContext.?privileged.orValue(false)
          && 'ALL' in c.securityContext.?capabilities.?drop.orValue([])
          && c.securityContext.capabilities.?add.orValue([]).all(added,
            added == (c.name == 'lazaret-init' ? 'NET_ADMIN' : 'NET_BIND_SERVICE')))
    - message: an agent's container may share nothing with the sidecar but lazaret-trust and lazaret-token, read-only
      expression: >-
        !object.spec.?shareProcessNamespace.orValue(false)
        && !object.spec.?automountServiceAccountToken.orValue(true)
        && object.spec.?ephemeralContainers.orValue([]).all(c,
          !(c.?targetContainerName.orValue('') in ['lazaret-init', 'lazaret']))
        && variables.agents.all(c, c.?volumeMounts.orValue([]).all(m,
          !m.name.startsWith('lazaret-') || m.name in ['lazaret-trust', 'lazaret-token'] && m.?readOnly.orValue(false)))
    - message: the pod may use none of the node's namespaces, ports or files
      expression: >-
        !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false)
        && !object.spec.?hostIPC.orValue(false)
        && object.spec.?volumes.orValue([]).all(v, !has(v.hostPath))
        && variables.agents.all(c, c.?ports.orValue([]).all(p, p.?hostPort.orValue(0) == 0))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lazaret-sidecar
spec:
  policyName: lazaret-sidecar
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        lazaret/sidecar: required
