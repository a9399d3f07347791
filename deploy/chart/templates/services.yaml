apiVersion: v1
kind: Service
metadata:
  {{- include "porthole.metadata" (list . "") | nindent 2 }}
spec:
  selector: {{ include "porthole.selector" . }}
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: v1
kind: Service
metadata:
  {{- include "porthole.metadata" (list . "-peers") | nindent 2 }}
spec:
  clusterIP: None
  # A replica that drains is not ready, and still holds shells.
  publishNotReadyAddresses: true
  selector: {{ include "porthole.selector" . }}
  ports:
    - { name: peers, port: {{ int .Values.ports.peers }}, targetPort: peers }
