apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "porthole.metadata" (list . "") | nindent 2 }}
data:
  porthole.json: {{ include "porthole.config" . | quote }}
