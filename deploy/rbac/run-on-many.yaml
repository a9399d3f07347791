# Choosing pods and running a command in them. These rights also open a shell.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: porthole-run-on-many
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
