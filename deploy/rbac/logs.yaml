# Reading logs. `get` on pods shows restarts, `list` finds a workload's
# pods, and `watch` finds its new ones at once.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: porthole-logs
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
