image:
  # Where you pushed the image. Required.
  repository: ""
  # By default the chart's appVersion. It may end in @sha256:<digest>.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# The gateway's configuration file: see docs/reference/configuration.md. The chart itself
# sets the listeners, the peers and the drain.
config:
  clusters:
    - name: in-cluster
      inCluster: true
  # For each replica. The memory limit below also bounds what sessions may hold.
  maxSessions: 200

# How long a replica that is told to stop stays for shells that are busy or
# attached. It leaves at once when it has none.
drainSeconds: 43200

resources:
  requests: { cpu: 100m, memory: 128Mi }
  limits: { memory: 1Gi }

# "::" in a cluster whose pods have IPv6 addresses.
bindAddress: 0.0.0.0
ports: { http: 8080, peers: 8443, metrics: 9090 }

metrics:
  enabled: true

ingress:
  # The console's host. With none, there is no Ingress.
  host: ""
  # With none, the cluster's default class serves it.
  className: ""
  # The Secret of that host's certificate. With none, the controller's own serves.
  tlsSecret: ""
  annotations: {}
  # The same for the Ingress of *.<config.previewDomain>.
  previews:
    tlsSecret: ""
    annotations: {}

# The Gateway API's way in, in place of an Ingress.
httpRoute:
  # The console's host. With none, there is no HTTPRoute.
  host: ""
  # The Gateway's HTTPS listener, such as [{ name: public, namespace: gateways, sectionName: https }].
  parentRefs: []
  # 0s lets logs and downloads take any time. "" leaves it out, for a controller that has no such setting.
  timeout: 0s
  annotations: {}
  # The same for the route of *.<config.previewDomain>. With no parentRefs, it has those above.
  previews:
    parentRefs: []
    annotations: {}

networkPolicy:
  enabled: true
  # The peers that may reach the console, such as the ingress controller. With none, all may.
  from: []
  # Those that may read the metrics. With none, nobody may.
  metricsFrom: []
  # Egress rules, to which DNS and the other replicas are added. With none, egress is open.
  egress: []

peers:
  # A Secret with tls.crt, tls.key and ca.crt, in place of the one that the chart's Job fills.
  existingSecret: ""

# Whom the gateway may become, if an inCluster entry has the mode impersonate.
# The names include their prefixes. ["*"] is anyone, an administrator included.
impersonate:
  users: []
  groups: []

recordings:
  # A PersistentVolumeClaim that every replica can write to, unless config.recordingStore is in S3.
  existingClaim: ""

serviceAccount:
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }

# These go into the pod as they are.
env: []
envFrom: []
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
