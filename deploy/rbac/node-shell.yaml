# A node shell. In a namespace that allows privileged pods, this is root on
# every node, with or without Porthole.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: porthole-node-shell
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, create, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
