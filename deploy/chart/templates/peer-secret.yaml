{{- if not .Values.peers.existingSecret }}
{{- /* Old and new replicas must trust each other during an upgrade. The authority's key is not kept. */}}
{{- $data := (lookup "v1" "Secret" .Release.Namespace (print (include "porthole.name" .) "-peers")).data }}
{{- if not $data }}
{{- $ca := genCA "porthole-peer-ca" 3650 }}
{{- $peer := genSignedCert "porthole-peer" nil (list "porthole-peer") 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $peer.Cert) "tls.key" (b64enc $peer.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "porthole.metadata" (list . "-peers") | nindent 2 }}
data: {{ toJson $data }}
{{- end }}
