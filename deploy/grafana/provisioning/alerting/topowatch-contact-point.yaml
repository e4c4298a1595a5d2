# An example, which receives nothing until one of your notification policies routes to it.
# No policy is provisioned, because that would replace your whole routing tree.
apiVersion: 1
contactPoints:
  - orgId: 1
    name: topowatch-example
    receivers:
      - uid: topowatch-example
        type: webhook
        settings:
          # The Compose stack's stand-in. Put your own pager here.
          url: http://pager:8080/grafana
