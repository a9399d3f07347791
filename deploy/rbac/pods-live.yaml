# The live pod list, with each pod's details and events.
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
