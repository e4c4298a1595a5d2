apiVersion: 1
providers:
  - name: topowatch
    folder: topowatch
    type: file
    options:
      path: /etc/grafana/dashboards/topowatch
