# The live pod list, with each pod's overview, events and use of CPU and memory.
# `get` on services finds pods by the name of their Service.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: porthole-pods-live
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [get]
