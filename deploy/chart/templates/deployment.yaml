{{- $name := include "porthole.name" . }}
{{- $ports := .Values.ports }}
{{- $host := contains ":" .Values.bindAddress | ternary (printf "[%s]" .Values.bindAddress) .Values.bindAddress }}
{{- /* The configuration is part of the pod, so no upgrade changes it under one that runs. */}}
{{- $config := dict "porthole/config" (include "porthole.config" .) }}
{{- $annotations := dict }}
{{- if .Values.metrics.enabled }}
{{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" (int $ports.metrics | toString)) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "porthole.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: {{ include "porthole.selector" . }}
  template:
    metadata:
      labels: {{ merge (include "porthole.selector" . | fromJson) .Values.podLabels | include "porthole.json" }}
      annotations: {{ merge $config .Values.podAnnotations $annotations | include "porthole.json" }}
    spec:
      serviceAccountName: {{ quote $name }}
      automountServiceAccountToken: false
      # They would put variables such as PORTHOLE_PORT among the gateway's own.
      enableServiceLinks: false
      # After the drain, the gateway hangs up its idle shells, a few at a time.
      terminationGracePeriodSeconds: {{ add (int .Values.drainSeconds) 60 }}
      {{- include "porthole.pod" . | nindent 6 }}
      {{- with .Values.affinity }}
      affinity: {{ include "porthole.json" . }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ include "porthole.selector" . }}
      containers:
        - name: porthole
          {{- include "porthole.container" . | nindent 10 }}
          args:
            - serve
            - --config=/etc/porthole/config/porthole.json
            - --service-account-dir=/etc/porthole/cluster
            - {{ printf "--listen=%s:%d" $host (int $ports.http) | quote }}
            {{- if .Values.metrics.enabled }}
            - {{ printf "--metrics-listen=%s:%d" $host (int $ports.metrics) | quote }}
            {{- end }}
            - {{ printf "--peer-listen=%s:%d" $host (int $ports.peers) | quote }}
            - {{ printf "--peers=%s-peers.%s.svc:%d" $name .Release.Namespace (int $ports.peers) | quote }}
            - --peer-cert=/etc/porthole/peers/tls.crt
            - --peer-key=/etc/porthole/peers/tls.key
            - --peer-ca=/etc/porthole/peers/ca.crt
            - --drain={{ int .Values.drainSeconds }}s
            {{- if and .Values.recordings.existingClaim (not .Values.config.recordingStore) }}
            - --recording-store=/var/lib/porthole/recordings
            {{- end }}
          {{- range list "env" "envFrom" "resources" }}
          {{- if get $.Values . }}
          {{ . }}: {{ get $.Values . | include "porthole.json" }}
          {{- end }}
          {{- end }}
          ports:
            - { name: http, containerPort: {{ int $ports.http }} }
            - { name: peers, containerPort: {{ int $ports.peers }} }
            {{- if .Values.metrics.enabled }}
            - { name: metrics, containerPort: {{ int $ports.metrics }} }
            {{- end }}
          {{- $scheme := empty .Values.config.tlsCert | ternary "HTTP" "HTTPS" }}
          readinessProbe:
            httpGet: { port: http, scheme: {{ $scheme }}, path: {{ print (include "porthole.basePath" .) "/readyz" | quote }} }
            periodSeconds: 3
            timeoutSeconds: 3
          # Patient, since a restart ends every shell.
          livenessProbe:
            httpGet: { port: http, scheme: {{ $scheme }}, path: {{ print (include "porthole.basePath" .) "/healthz" | quote }} }
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - { name: config, mountPath: /etc/porthole/config, readOnly: true }
            - { name: peers, mountPath: /etc/porthole/peers, readOnly: true }
            - { name: cluster, mountPath: /etc/porthole/cluster, readOnly: true }
            {{- if .Values.recordings.existingClaim }}
            - { name: recordings, mountPath: /var/lib/porthole/recordings }
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ include "porthole.json" . }}
            {{- end }}
      volumes:
        - name: config
          downwardAPI:
            items:
              - { path: porthole.json, fieldRef: { fieldPath: "metadata.annotations['porthole/config']" } }
        - name: peers
          secret:
            secretName: {{ .Values.peers.existingSecret | default (print $name "-peer-tls") | quote }}
            defaultMode: 288 # 0440
            # A kubelet starts the pod only once the Secret has all of these.
            items:
              {{- range list "tls.crt" "tls.key" "ca.crt" }}
              - { key: {{ . }}, path: {{ . }} }
              {{- end }}
        - name: cluster
          projected:
            sources:
              - configMap: { name: kube-root-ca.crt }
              {{- if include "porthole.impersonating" . }}
              - serviceAccountToken: { path: token, expirationSeconds: 3600 }
              {{- end }}
        {{- with .Values.recordings.existingClaim }}
        - name: recordings
          persistentVolumeClaim: { claimName: {{ quote . }} }
        {{- end }}
        {{- range .Values.volumes }}
        - {{ include "porthole.json" . }}
        {{- end }}
