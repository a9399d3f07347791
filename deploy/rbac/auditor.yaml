# Reading everyone's recordings in a namespace. No API server has this resource:
# the gateway only asks whether the user may get it. The same rule in a
# ClusterRole, bound cluster-wide, covers every namespace and the node shells.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: porthole-auditor
rules:
  - apiGroups: [audit.porthole]
    resources: [recordings]
    verbs: [get]
