# An example route. Grouping by id sends each alarm as a notification of its own.
route:
  receiver: topowatch
  group_by: [alertname, stream, id]
  group_wait: 10s

receivers:
  - name: topowatch
    webhook_configs:
      - url: https://pager.example.org/topowatch
