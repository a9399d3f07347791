{{- /* `helm upgrade --reuse-values` leaves out a key that the installed chart did not have. */}}
{{- if (.Values.httpRoute).host }}
{{- $route := .Values.httpRoute }}
{{- if not $route.parentRefs }}
{{- fail "httpRoute.parentRefs must name the Gateway that serves httpRoute.host" }}
{{- end }}
{{- $sites := list (merge (dict "suffix" "" "path" (include "porthole.basePath" . | default "/")) $route) }}
{{- /* A route of its own, so that a sign-in policy on the console's does not reach previews. */}}
{{- with include "porthole.previewHost" . }}
{{- $sites = append $sites (merge (dict "suffix" "-previews" "path" "/" "host" .) $route.previews) }}
{{- end }}
{{- range $sites }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  {{- include "porthole.metadata" (list $ .suffix) | nindent 2 }}
  annotations: {{ .annotations | default dict | include "porthole.json" }}
spec:
  {{- /* The defaults are written out, or Argo CD would see those of the API server as a difference. */}}
  parentRefs:
    {{- range .parentRefs | default $route.parentRefs }}
    - {{ merge (dict) . (dict "group" "gateway.networking.k8s.io" "kind" "Gateway") | include "porthole.json" }}
    {{- end }}
  hostnames: [{{ quote .host }}]
  rules:
    - matches:
        - path: { type: PathPrefix, value: {{ quote .path }} }
      backendRefs:
        - { group: "", kind: Service, name: {{ include "porthole.name" $ | quote }}, port: 8080, weight: 1 }
      {{- with $route.timeout }}
      timeouts: { request: {{ quote . }} }
      {{- end }}
{{- end }}
{{- end }}
