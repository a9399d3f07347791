apiVersion: v2
name: porthole
description: A browser exec console for Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
