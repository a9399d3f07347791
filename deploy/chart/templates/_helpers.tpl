{{/* Any value as one line of YAML. JSON leaves U+0085 raw, which YAML 1.1 takes for a line break. */}}
{{- define "porthole.json" -}}
{{ toJson . | replace "\u0085" "\\u0085" }}
{{- end }}

{{/* Short enough for the longest suffix. */}}
{{- define "porthole.name" -}}
{{ contains "porthole" .Release.Name | ternary .Release.Name (print .Release.Name "-porthole") | replace "." "-" | trunc 54 | trimSuffix "-" }}
{{- end }}

{{- define "porthole.selector" -}}
{{ dict "app.kubernetes.io/name" "porthole" "app.kubernetes.io/instance" .Release.Name | toJson }}
{{- end }}

{{/* Takes the root, and a suffix for the name. */}}
{{- define "porthole.metadata" -}}
{{- $root := index . 0 -}}
name: {{ print (include "porthole.name" $root) (index . 1) | quote }}
namespace: {{ quote $root.Release.Namespace }}
labels:
  app.kubernetes.io/name: porthole
  app.kubernetes.io/instance: {{ quote $root.Release.Name }}
  app.kubernetes.io/version: {{ quote $root.Chart.AppVersion }}
  app.kubernetes.io/managed-by: {{ quote $root.Release.Service }}
{{- end }}

{{/* What the pods of the gateway and of the certificate's Job share. */}}
{{- define "porthole.pod" -}}
securityContext: {{ include "porthole.json" .Values.podSecurityContext }}
{{- range list "imagePullSecrets" "nodeSelector" "tolerations" }}
{{- if get $.Values . }}
{{ . }}: {{ get $.Values . | include "porthole.json" }}
{{- end }}
{{- end }}
{{- end }}

{{/* And what their containers share. */}}
{{- define "porthole.container" -}}
{{- $repository := required "image.repository must name the place that you pushed the image to" .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ quote .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/* The host of every preview, if they have a domain. */}}
{{- define "porthole.previewHost" -}}
{{ with .Values.config.previewDomain }}*.{{ splitList ":" . | first | lower }}{{ end }}
{{- end }}

{{/* As the gateway reads it: /a/b, or nothing for the root. */}}
{{- define "porthole.basePath" -}}
{{ print "/" (.Values.config.basePath | default "") | clean | trimSuffix "/" }}
{{- end }}

{{/* The entries that impersonate with the pod's own service account. */}}
{{- define "porthole.impersonating" -}}
{{- $entries := list }}
{{- range .Values.config.clusters }}
{{- if and .inCluster (eq (toString .mode) "impersonate") (not (.impersonate).tokenFile) }}
{{- $entries = append $entries . }}
{{- end }}
{{- end }}
{{- with $entries }}{{ include "porthole.json" . }}{{ end }}
{{- end }}

{{/* The gateway's configuration file. */}}
{{- define "porthole.config" -}}
{{- $config := deepCopy .Values.config }}
{{- range list "listen" "metricsListen" "peerListen" "peers" "peerCert" "peerKey" "peerCa" "drain" "serviceAccountDir" "local" }}
{{- if hasKey $config . }}
{{- fail (printf "config.%s cannot be set in the chart; it has bindAddress, ports, peers and drainSeconds" .) }}
{{- end }}
{{- end }}
{{- /* Helm reads a bare on or off as a boolean. */}}
{{- if kindIs "bool" $config.recording }}
{{- $_ := set $config "recording" (ternary "on" "off" $config.recording) }}
{{- end }}
{{- range append ($config.clusters | default list) $config }}
{{- if and (kindIs "bool" .durableShells) (not .durableShells) }}
{{- $_ := set . "durableShells" "off" }}
{{- end }}
{{- end }}
{{- if and (has $config.recording (list "on" "required")) (not $config.recordingStore) (not .Values.recordings.existingClaim) }}
{{- fail "recordings need a place that outlives a pod: set recordings.existingClaim, or config.recordingStore to s3://BUCKET" }}
{{- end }}
{{- $text := toPrettyJson $config | replace "\u0085" "\\u0085" }}
{{- /* An object's annotations hold 256 KiB, and kubectl apply keeps an escaped copy in one. */}}
{{- if gt (len $text) 163840 }}
{{- fail "config is over 160 KiB; mount certificates with volumes and volumeMounts, and name their paths" }}
{{- end }}
{{- $text }}
{{- end }}
