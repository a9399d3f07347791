apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "porthole.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ include "porthole.selector" . }}
