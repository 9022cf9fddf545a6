# docs/kubernetes.md explains these.

image: "" # built from deploy/Dockerfile; required
pullPolicy: IfNotPresent
pullSecrets: []
user: 185 # of the server and the nodes. The image must have a name for it
group: 185

# Each volume is claimed with this size and class, unless source is a volume of your own.
volumes:
  data: { size: 20Gi, storageClass: "", source: {} } # the server's alone
  runtimes: { size: 20Gi, storageClass: "", source: {} } # ReadWriteMany
  storage: { size: 100Gi, storageClass: "", source: {} } # ReadWriteMany

# Such as {path: /mnt/lake, writable: false, source: {nfs: {...}}}. Every cluster mounts them. One with
# "software: true" is also mounted by the server, and by the nodes that install libraries.
extraVolumes: []

# The server's configuration file, as in docs/configuration.md.
config: {}
# More of that file's kubernetes section, such as placement, node_types and spot.
nodes: {}

server:
  tlsSecret: "" # a kubernetes.io/tls secret to serve HTTPS with
  env: [] # such as STOKER_OIDC_CLIENT_SECRET, from a secret
  resources: { requests: { cpu: 250m, memory: 2Gi } } # installing a runtime rehearses Spark
  nodeSelector: {}
  tolerations: []

service: { type: ClusterIP, annotations: {} }

networkPolicy:
  enabled: true
  # What users' code may not reach. These are the clouds' metadata services, which hand out the machine's credentials.
  blocked: [169.254.169.254/32, 168.63.129.16/32]
