# The image that you built from kubernetes/Containerfile. Required.
image: ""
imagePullSecrets: []
# A Secret with the cluster key as cluster.key. Required.
keySecret: ""

data:
  # A PersistentVolumeClaim that every pod mounts, read-only, at /srv/data.
  claim: ""
  # The s3:// prefixes that jobs may read under.
  prefixes: []
  # A Secret whose entries become variables, such as AWS_ACCESS_KEY_ID.
  environmentSecret: ""

coordinator:
  # The store needs a block device, not a network file system.
  storageClass: ""
  storage: 10Gi
  args: []
  resources:
    requests: {cpu: 1, memory: 1Gi}
  nodeSelector: {}
  tolerations: []

workers:
  # Set it to null if an autoscaler chooses.
  replicas: 2
  # How long a worker has to hand its shards over.
  drainSeconds: 120
  args: []
  # A worker takes its threads and its memory budget from the limits.
  resources:
    limits: {cpu: 4, memory: 8Gi}
  nodeSelector: {}
  tolerations: []
