{{- if .Values.ingress.host }}
{{- /* Other controllers ignore these. ingress-nginx would end a quiet watch after a minute, refuse a preview's upload past 1 MB, and spool streams to its disk. */}}
{{- $streaming := dict
  "nginx.ingress.kubernetes.io/proxy-read-timeout" "3600"
  "nginx.ingress.kubernetes.io/proxy-send-timeout" "3600"
  "nginx.ingress.kubernetes.io/proxy-body-size" "0"
  "nginx.ingress.kubernetes.io/proxy-buffering" "off"
  "nginx.ingress.kubernetes.io/proxy-request-buffering" "off"
  "nginx.ingress.kubernetes.io/backend-protocol" (empty .Values.config.tlsCert | ternary "HTTP" "HTTPS") }}
{{- $console := dict "suffix" "" "path" (include "porthole.basePath" . | default "/") }}
{{- $sites := list (merge $console .Values.ingress) }}
{{- /* An Ingress of its own, so that a sign-in proxy's annotations do not reach previews. */}}
{{- with include "porthole.previewHost" . }}
{{- $previews := dict "suffix" "-previews" "path" "/" "host" . }}
{{- $sites = append $sites (merge $previews $.Values.ingress.previews) }}
{{- end }}
{{- range $sites }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "porthole.metadata" (list $ .suffix) | nindent 2 }}
  annotations: {{ merge (dict) (.annotations | default dict) $streaming | include "porthole.json" }}
spec:
  {{- with $.Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote .host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: {{ quote .path }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "porthole.name" $ | quote }}
                port: { name: http }
{{- end }}
{{- end }}
