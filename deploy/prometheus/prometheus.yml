global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - file_sd_configs: [{files: [alertmanager-targets.yml]}]

scrape_configs:
  # The rules expect this job name.
  - job_name: topowatch
    static_configs:
      - targets: ["topowatch:9477"]
        labels:
          # Where a browser finds the daemon. Without it, notifications link to the scrape address.
          status_page: http://127.0.0.1:9477
