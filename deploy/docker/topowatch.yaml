# The config of the compose stack.
kafka:
  brokers: [kafka:19092]
  create_topics: true
# A container's own loopback is out of reach; compose publishes this port on the host's loopback alone.
listen: 0.0.0.0:9477
silences: {alertmanager: "http://127.0.0.1:9093", grafana: "http://127.0.0.1:3000"}
streams:
  backbone:
    topic: telemetry.backbone
    topology: backbone.csv
    period: 1s
