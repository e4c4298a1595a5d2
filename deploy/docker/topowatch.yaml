# The config of the compose stack.
kafka:
  brokers: [kafka:19092]
  create_topics: true
# A container's own loopback is out of reach; compose publishes this port on the host's loopback alone.
listen: 0.0.0.0:9477
streams:
  backbone:
    topic: telemetry.backbone
    topology: backbone.csv
    period: 1s
