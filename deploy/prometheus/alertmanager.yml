# An example route. Grouping by id sends each alarm as a notification of its own.
route:
  receiver: topowatch
  group_by: [alertname, stream, id]
  group_wait: 10s

receivers:
  - name: topowatch
    webhook_configs:
      # The Compose stack's stand-in. Put your own pager here.
      - url: http://pager:8080/alertmanager
