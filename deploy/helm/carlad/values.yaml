# Built from deploy/Dockerfile, and pushed to a registry of your own.
image:
  repository: carlad
  # Empty is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Pods. With autoscaling, the fewest.
replicas: 1

# The simulators of each pod.
pool:
  size: 1
  # Runs the stand-in, which is not CARLA. Set gpu.count to 0 with it.
  standin: false
  # Empty keeps the build's default.
  map: ""
  quality: ""
  # Runs without a GPU, and so without cameras. Set gpu.count to 0 with it.
  nullrhi: false
  # A server is replaced between leases once it is past one of these. 0 is never.
  recycleAfterUses: 0
  recycleAboveMemoryMiB: 0

gpu:
  # For each pod. Its simulators are spread over them.
  count: 1
  resource: nvidia.com/gpu
  # Vulkan needs at least `graphics`, which the NVIDIA runtime leaves out by default.
  driverCapabilities: all

# Needs the Dockerfile's `ros2` image. A pod is then ready only once the topics are confirmed.
ros2:
  enabled: false
  rmw: fastdds
  # Of a pod's first simulator; each further one has the next.
  domainId: 0
  mapTopic: auto

# Runs the ROS 2 bridge beside each daemon, on one of its simulators. It needs the `ros2` image, and
# takes its middleware and domain from `ros2` even if that is not enabled.
bridge:
  enabled: false
  # The text of a rig file: --set-file bridge.rig=objects.json
  rig: ""
  # The bridge's other parameters, such as `clock: lockstep`.
  parameters: {}
  resources:
    requests:
      cpu: "1"
      memory: 512Mi

# How long a terminating pod waits for its leases. Above 540, which is more than the cluster autoscaler
# allows, pods tell it not to evict them.
drainSeconds: 3600

auth:
  # A Secret with the key `token`. Empty generates one, which upgrades keep.
  existingSecret: ""

tls:
  # A Secret with tls.crt, tls.key and ca.crt, valid for SERVICE.NAMESPACE.svc. Empty is no TLS.
  existingSecret: ""
  # Clients also need a certificate that ca.crt signed.
  mutual: false

recordings:
  # A claim that all pods mount. Empty gives each pod a store that ends with it.
  existingClaim: ""
  # Of a pod's own store.
  sizeLimit: 20Gi

# The size of /dev/shm.
sharedMemory: 2Gi

# CARLA's own ports have no authentication, so whoever may reach them controls the simulator.
networkPolicy:
  enabled: true
  # Who may reach the API, the simulators and ROS 2.
  clients:
    - podSelector:
        matchLabels:
          carlad/client: "true"
  # Who may read the metrics.
  scrapers:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring

disruptionBudget:
  enabled: true
# How many pods an upgrade, or a drain of nodes, may take at once: a number or a percentage.
maxUnavailable: 25%

# Needs an adapter that serves carlad_leases through the custom metrics API.
autoscaling:
  enabled: false
  maxReplicas: 10
  # The share of simulators in use to aim for.
  leasedPercent: 70

# The tables [simulator], [limits], [replay] and [ros] of the daemon's configuration file.
config: {}

# The rest goes into the pod as it is.
env: []
resources:
  requests:
    cpu: "4"
    memory: 8Gi
podSecurityContext:
  runAsNonRoot: true
  # The user `carla` of the official images.
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
runtimeClassName: ""
