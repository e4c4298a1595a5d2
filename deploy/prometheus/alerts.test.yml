# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: an alarm fires at its first scrape with its own summary and page
    interval: 1m
    input_series:
      - series: topowatch_alarm_info{job="topowatch", instance="a:9477", stream="core & edge", detector="path", id="1f", kind="correlation", severity="warning", at="ams", nodes="ams, fra", summary="ams, <b> and {{fra}} move against each other."}
        values: _ 1 stale
      - series: topowatch_alarm_info{job="topowatch", instance="a:9477", status_page="https://noc.example.org/tw", stream="core", detector="subgraph", id="2e", kind="coupling", severity="warning", at="ams, par", nodes="ams, par", summary="A link has appeared."}
        values: _ 1 stale
    alert_rule_test:
      - {eval_time: 0m, alertname: TopowatchPathAlarm, exp_alerts: []}
      - eval_time: 1m
        alertname: TopowatchPathAlarm
        exp_alerts:
          - exp_labels: {severity: warning, stream: core & edge, detector: path, id: 1f, kind: correlation, at: ams, nodes: "ams, fra"}
            exp_annotations:
              summary: "core & edge: ams, <b> and {{fra}} move against each other."
              link: http://a:9477/?stream=core+%26+edge&alarm=1f
              runbook: >-
                Compare the nodes' charts on the status page. Look for what they share: a large or rerouted flow, a
                loop, a flood, or a common power feed or line card. If the work was planned, mute the nodes in the config.
      - eval_time: 1m
        alertname: TopowatchSubgraphAlarm
        exp_alerts:
          - exp_labels: {severity: warning, stream: core, detector: subgraph, id: 2e, kind: coupling, at: "ams, par", nodes: "ams, par"}
            exp_annotations:
              summary: "core: A link has appeared."
              link: https://noc.example.org/tw/?stream=core&alarm=2e
              runbook: >-
                The alarm says which link has appeared or vanished. Check its ends for a failed circuit, a new
                adjacency or a routing change. If the change is meant to stay, update the topology file and reload.
      - {eval_time: 7m, alertname: TopowatchPathAlarm, exp_alerts: []}

  - name: each kind of alarm has one alert, of the alarm's own severity
    interval: 1m
    input_series:
      - {series: 'topowatch_alarm_info{stream="s", id="0", kind="down", severity="critical"}', values: 1x1}
      - {series: 'topowatch_alarm_info{stream="s", id="1", kind="down", severity="warning"}', values: 1x1}
      - {series: 'topowatch_alarm_info{stream="s", id="2", kind="flapping", severity="warning"}', values: 1x1}
      - {series: 'topowatch_alarm_info{stream="s", id="3", kind="loss", severity="critical"}', values: 1x1}
      - {series: 'topowatch_alarm_info{stream="s", id="4", kind="errors", severity="warning"}', values: 1x1}
      - {series: 'topowatch_alarm_info{stream="s", id="5", kind="split", severity="warning"}', values: 1x1}
      - {series: 'topowatch_alarm_info{stream="s", id="6", kind="surge", severity="critical"}', values: 1x1}
      - {series: 'topowatch_alarm_info{stream="s", id="7", kind="drop", severity="warning"}', values: 1x1}
    promql_expr_test:
      - eval_time: 1m
        expr: count by (alertname, severity, id) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="TopowatchCircuitDown", severity="critical", id="0"}', value: 1}
          - {labels: '{alertname="TopowatchCircuitDown", severity="warning", id="1"}', value: 1}
          - {labels: '{alertname="TopowatchFlapping", severity="warning", id="2"}', value: 1}
          - {labels: '{alertname="TopowatchLoss", severity="critical", id="3"}', value: 1}
          - {labels: '{alertname="TopowatchPortErrors", severity="warning", id="4"}', value: 1}
          - {labels: '{alertname="TopowatchSplit", severity="warning", id="5"}', value: 1}
          - {labels: '{alertname="TopowatchSurge", severity="critical", id="6"}', value: 1}
          - {labels: '{alertname="TopowatchDrop", severity="warning", id="7"}', value: 1}

  - name: a port is silent for an hour before anybody is told
    interval: 1m
    input_series:
      - {series: 'topowatch_silent_ports{stream="s"}', values: 2x70}
      - {series: 'up{job="topowatch"}', values: 1x70}
    promql_expr_test:
      - {eval_time: 50m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 61m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="TopowatchSilentPorts"}', value: 1}]

  - name: an open alarm stays one unbroken alert through a restart and a move between replicas
    interval: 1m
    input_series:
      - series: topowatch_alarm_info{job="topowatch", instance="a:9477", stream="core", detector="path", id="1f", kind="correlation", nodes="ams, fra"}
        values: 1 1 stale _ _ 1 1 stale
      - series: topowatch_alarm_info{job="topowatch", instance="b:9477", stream="core", detector="path", id="1f", kind="correlation", nodes="ams, fra"}
        values: _ _ _ _ _ _ 1 1 1 1 1 1 1
    promql_expr_test:
      - eval_time: 12m
        expr: sum by (id) (count_over_time(ALERTS{alertname="TopowatchPathAlarm"}[1h]))
        exp_samples: [{labels: '{id="1f"}', value: 13}]
      - eval_time: 12m
        expr: count(count_over_time(ALERTS{alertname="TopowatchPathAlarm"}[1h]))
        exp_samples: [{labels: "{}", value: 1}]

  - name: a restart, a warm-up, a slow stream and a stray record page nobody
    interval: 1m
    input_series:
      - {series: 'up{job="topowatch", instance="a"}', values: 1x9 0x2 1x50}
      - {series: 'topowatch_broker_up{instance="a"}', values: 1x9 stale _ _ 0 1x49}
      - {series: 'topowatch_reload_successful{instance="a"}', values: 1x9 stale _ _ 1x50}
      - {series: 'topowatch_stream_ready{stream="restarted"}', values: 1x9 stale _ _ 0x2 1x47}
      - {series: 'topowatch_stream_learning{stream="restarted"}', values: 0x9 stale _ _ 0x50}
      - {series: 'topowatch_period_seconds{stream="restarted"}', values: 10x9 stale _ _ 10x50}
      - {series: 'topowatch_snapshot_age_seconds{stream="restarted"}', values: 5x9 stale _ _ 5x50}
      - {series: 'topowatch_checkpoint_age_seconds{stream="restarted"}', values: 30x9 stale _ _ 30x50}
      - {series: 'topowatch_rejected_total{stream="restarted", reason="late"}', values: 7x9 stale _ _ 0x5 1x44}
      - {series: 'topowatch_unknown_samples_total{stream="restarted"}', values: 7x9 stale _ _ 0x5 1x44}
      - {series: 'topowatch_stream_ready{stream="hourly"}', values: 0x60}
      - {series: 'topowatch_stream_learning{stream="hourly"}', values: 1x60}
      - {series: 'topowatch_period_seconds{stream="hourly"}', values: 3600x60}
      - {series: 'topowatch_snapshot_age_seconds{stream="hourly"}', values: 0+60x60}
      - {series: 'topowatch_checkpoint_age_seconds{stream="hourly"}', values: 3600+60x60}
      - {series: 'topowatch_last_tick_timestamp_seconds{stream="hourly"}', values: 0x60}
      - {series: 'topowatch_lag_records{stream="hourly"}', values: 1x60}
      - {series: 'topowatch_missing_ratio{stream="hourly"}', values: 0.1x60}
    promql_expr_test:
      - {eval_time: 60m, expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', exp_samples: []}

  - name: each fault raises its own alert and no other
    interval: 1m
    input_series:
      - {series: 'up{job="topowatch", instance="down"}', values: 0x40}
      - {series: 'up{job="topowatch", instance="up"}', values: 1x40}
      - {series: 'topowatch_broker_up{instance="cut off"}', values: 0x40}
      - {series: 'topowatch_prometheus_up{instance="starved"}', values: 0x40}
      - {series: 'topowatch_reload_successful{instance="misconfigured"}', values: 0x40}
      - {series: 'topowatch_stream_ready{stream="silent"}', values: 0x40}
      - {series: 'topowatch_stream_learning{stream="silent"}', values: 0x40}
      - {series: 'topowatch_period_seconds{stream="silent"}', values: 10x40}
      - {series: 'topowatch_snapshot_age_seconds{stream="silent"}', values: 0+60x40}
      - {series: 'topowatch_checkpoint_age_seconds{stream="silent"}', values: 0+60x40}
      - {series: 'topowatch_last_tick_timestamp_seconds{stream="silent"}', values: 0x40}
      - {series: 'topowatch_lag_records{stream="silent"}', values: 0x40}
      - {series: 'topowatch_stream_ready{stream="stuck"}', values: 0x40}
      - {series: 'topowatch_stream_learning{stream="stuck"}', values: 0x40}
      - {series: 'topowatch_period_seconds{stream="stuck"}', values: 10x40}
      - {series: 'topowatch_snapshot_age_seconds{stream="stuck"}', values: 5x40}
      - {series: 'topowatch_stream_ready{stream="one-eyed"}', values: 0x40}
      - {series: 'topowatch_stream_learning{stream="one-eyed"}', values: 0x40}
      - {series: 'topowatch_period_seconds{stream="one-eyed"}', values: 10x40}
      - {series: 'topowatch_snapshot_age_seconds{stream="one-eyed"}', values: 5x40}
      - {series: 'topowatch_detector_blind{stream="one-eyed", detector="path"}', values: 1x40}
      - {series: 'topowatch_detector_blind{stream="one-eyed", detector="shift"}', values: 0x40}
      - {series: 'topowatch_stream_failed{stream="broken"}', values: 1x40}
      - {series: 'topowatch_missing_ratio{stream="patchy"}', values: 0.3x33 stale _ 0.3x4}
      - {series: 'topowatch_unknown_samples_total{stream="renamed"}', values: 0+6x40}
      - {series: 'topowatch_rejected_total{stream="garbled", reason="malformed"}', values: 0+6x40}
      - {series: 'topowatch_period_seconds{stream="behind"}', values: 10x40}
      - {series: 'topowatch_last_tick_timestamp_seconds{stream="behind"}', values: 0+30x40}
      - {series: 'topowatch_lag_records{stream="behind"}', values: 0+3x40}
      - {series: 'topowatch_stream_falling_behind{stream="throttled"}', values: 1x40}
      - {series: 'topowatch_stream_falling_behind{stream="burst"}', values: 0x36 1x3}
      - {series: 'topowatch_period_seconds{stream="unsaved"}', values: 10x40}
      - {series: 'topowatch_snapshot_age_seconds{stream="unsaved"}', values: 5x40}
      - {series: 'topowatch_checkpoint_age_seconds{stream="unsaved"}', values: 0+60x40}
    promql_expr_test:
      - eval_time: 40m
        expr: count by (alertname, instance, stream) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="TopowatchDown", instance="down"}', value: 1}
          - {labels: '{alertname="TopowatchBrokerUnreachable", instance="cut off"}', value: 1}
          - {labels: '{alertname="TopowatchSourceUnreachable", instance="starved"}', value: 1}
          - {labels: '{alertname="TopowatchReloadFailed", instance="misconfigured"}', value: 1}
          - {labels: '{alertname="TopowatchNoData", stream="silent"}', value: 1}
          - {labels: '{alertname="TopowatchStreamFailed", stream="broken"}', value: 1}
          - {labels: '{alertname="TopowatchNotReady", stream="stuck"}', value: 1}
          - {labels: '{alertname="TopowatchDetectorBlind", stream="one-eyed"}', value: 1}
          - {labels: '{alertname="TopowatchLowCoverage", stream="patchy"}', value: 1}
          - {labels: '{alertname="TopowatchUnknownNodes", stream="renamed"}', value: 1}
          - {labels: '{alertname="TopowatchRejectedRecords", stream="garbled"}', value: 1}
          - {labels: '{alertname="TopowatchLag", stream="behind"}', value: 1}
          - {labels: '{alertname="TopowatchFallingBehind", stream="throttled"}', value: 1}
          - {labels: '{alertname="TopowatchStaleCheckpoint", stream="unsaved"}', value: 1}

  - name: a job that was never set up counts as down
    interval: 1m
    input_series: []
    promql_expr_test:
      - eval_time: 6m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="TopowatchDown"}', value: 1}]
