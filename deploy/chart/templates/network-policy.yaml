{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "porthole.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{ include "porthole.selector" . }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{ port: {{ int .Values.ports.http }} }]
      from: {{ include "porthole.json" $policy.from }}
    - ports: [{ port: {{ int .Values.ports.peers }} }]
      from:
        - podSelector:
            matchLabels: {{ include "porthole.selector" . }}
    {{- if and .Values.metrics.enabled $policy.metricsFrom }}
    - ports: [{ port: {{ int .Values.ports.metrics }} }]
      from: {{ include "porthole.json" $policy.metricsFrom }}
    {{- end }}
  {{- if $policy.egress }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - ports: [{ port: {{ int .Values.ports.peers }} }]
      to:
        - podSelector:
            matchLabels: {{ include "porthole.selector" . }}
    {{- range $policy.egress }}
    - {{ include "porthole.json" . }}
    {{- end }}
  {{- end }}
{{- end }}
