{{- /*
The replicas' certificate. A template that made it would make another each time it is
rendered, as under Argo CD. So the Secret is rendered empty, and a Job fills it once.
*/}}
{{- if not .Values.peers.existingSecret }}
{{- $name := print (include "porthole.name" .) "-peer-tls" }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "porthole.metadata" (list . "-peer-tls") | nindent 2 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "porthole.metadata" (list . "-peer-tls") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "porthole.metadata" (list . "-peer-tls") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ quote $name }}]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "porthole.metadata" (list . "-peer-tls") | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }} }
---
{{- $template := include "porthole.certificatePod" . }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job cannot be changed, so another pod needs another name. Each revision checks the Secret again. */}}
  {{- include "porthole.metadata" (list . (print "-" (print $template .Release.Revision | sha256sum | trunc 8))) | nindent 2 }}
spec:
  template:
    {{- $template | nindent 4 }}
{{- end }}

{{- define "porthole.certificatePod" -}}
{{- $name := print (include "porthole.name" .) "-peer-tls" -}}
metadata:
  {{- /* Not the gateway's name, by which its Services would select this pod. */}}
  labels: {{ merge (dict "app.kubernetes.io/name" "porthole-peer-tls" "app.kubernetes.io/instance" .Release.Name) .Values.podLabels | include "porthole.json" }}
spec:
  serviceAccountName: {{ quote $name }}
  automountServiceAccountToken: true
  enableServiceLinks: false
  restartPolicy: OnFailure
  {{- include "porthole.pod" . | nindent 2 }}
  containers:
    - name: certificate
      {{- include "porthole.container" . | nindent 6 }}
      args: [peer-certificate, {{ print "--namespace=" .Release.Namespace | quote }}, {{ print "--secret=" $name | quote }}]
      resources:
        requests: { cpu: 10m, memory: 32Mi }
        limits: { memory: 128Mi }
{{- end }}
