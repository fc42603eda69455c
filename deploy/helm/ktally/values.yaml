image:
  # Your build of deploy/Containerfile.
  repository: ktally
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# With false, all agents stop sampling once the kubelet has passed that on.
consent: true

# Any keys of the agent, such as push_url, otlp_url or label.cluster.
settings:
  # The port has no authentication, so it serves metrics and health alone.
  serve_profiles: 0

# In their order, such as "drop namespace=kube-system".
rules: []

kubernetes:
  # Labels from the API server, and the annotation ktally/profile. With false, the agent gets no
  # token and no rights.
  enabled: true
  podLabels: []

port: 7071

# A Secret in the same namespace, mounted at /etc/ktally-secret for push_bearer_token_file and its like.
secretName: ""

# The spool, on the node. Each release needs its own.
spoolPath: /var/lib/ktally

# SYS_ADMIN for nodes with kernel.perf_event_paranoid above 2, as on Debian, and for the event alloc.
# SYS_RESOURCE for Linux 5.10.
extraCapabilities: []

# These two need the Prometheus Operator. `labels` are for its selectors.
monitoring:
  podMonitor: false
  alerts: false
  labels: {}

resources:
  requests:
    cpu: 10m
    memory: 64Mi
  limits:
    memory: 512Mi

nodeSelector:
  kubernetes.io/os: linux
  kubernetes.io/arch: amd64 # or arm64: the CPU that the image is built for
tolerations:
  - operator: Exists
priorityClassName: ""
podAnnotations: {}
extraVolumes: []
extraVolumeMounts: []
