# A shell in a copy of a pod. Whoever may make pods can use every Secret and
# service account of the namespace, with or without Porthole.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: porthole-pod-copies
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, create, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
