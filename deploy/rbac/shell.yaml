# Pick a pod and open a shell in it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: porthole-shell
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
