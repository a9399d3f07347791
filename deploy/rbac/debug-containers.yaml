# Adding a debug container, and a shell in it. Outside Porthole, this lets its
# holder add any container that the namespace's Pod Security level allows.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: porthole-debug-containers
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/ephemeralcontainers]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
