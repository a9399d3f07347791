# Browsing, downloading and uploading files. These rights also open a shell.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: porthole-files
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
