apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "porthole.metadata" (list . "") | nindent 2 }}
  annotations: {{ include "porthole.json" .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
{{- with include "porthole.impersonating" . }}
{{- $kinds := list "users" }}
{{- range fromJsonArray . }}
{{- if (.impersonate).groupsClaim }}
{{- $kinds = list "users" "groups" }}
{{- end }}
{{- end }}
{{- $role := printf "%s:%s:impersonate" $.Release.Namespace (include "porthole.name" $) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
rules:
  {{- range $kinds }}
  {{- $names := get $.Values.impersonate . }}
  {{- /* In RBAC an empty list means everyone. */}}
  {{- if not $names }}
  {{- fail (printf "impersonate.%s must list whom the gateway may become, or be [\"*\"] for anyone" .) }}
  {{- end }}
  - apiGroups: [""]
    resources: [{{ . }}]
    verbs: [impersonate]
    {{- if not (has "*" $names) }}
    resourceNames: {{ include "porthole.json" $names }}
    {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote $role }}
subjects:
  - kind: ServiceAccount
    name: {{ include "porthole.name" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
