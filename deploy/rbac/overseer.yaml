# Seeing what everyone has open in a namespace, watching a shell, and ending any
# of it. No API server has this resource: the gateway only asks about it. Leave
# out get or delete to give less. The same rule in a ClusterRole, bound
# cluster-wide, covers every namespace and the node shells.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: porthole-overseer
rules:
  - apiGroups: [audit.porthole]
    resources: [sessions]
    verbs: [list, get, delete]
