# The least that opening a pod's port needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: porthole-ports
rules:
  # Only to offer the ports that the pod declares. A typed port works without it.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  # A WebSocket needs get, and from Kubernetes 1.35 also create.
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
