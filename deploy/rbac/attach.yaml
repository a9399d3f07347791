# Attaching to a container's first process.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: porthole-attach
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/attach]
    verbs: [get, create]
