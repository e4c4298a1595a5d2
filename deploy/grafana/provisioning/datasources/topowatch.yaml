apiVersion: 1
datasources:
  # The dashboard and the alert rules refer to this uid.
  - uid: topowatch-prometheus
    name: Prometheus (topowatch)
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      timeInterval: 15s
