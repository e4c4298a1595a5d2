# For the stack's own Grafana only: a provisioned policy replaces the whole routing tree.
apiVersion: 1
policies:
  - orgId: 1
    receiver: topowatch-example
    group_by: [alertname, stream, id]
    group_wait: 10s
