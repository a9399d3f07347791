# Reading logs. `get` on pods shows restarts, and `list` finds a workload's pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: porthole-logs
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
