# The source of Grafana's rules and of the runbooks too: run `make generate` after an edit.
#
# Every expression ends in one comparison with a number, which becomes Grafana's threshold. Templates
# say `.Labels`, which both systems read, because Grafana's provisioning may expand `$labels`.
groups:
  - name: topowatch-alarms
    rules:
      # max_over_time bridges a restart or a missed scrape, which would otherwise page again. An alarm is
      # known by its id alone: the address of the replica that holds it reaches the link, but is then
      # blanked, so that a move to another replica does not page again either. The severity is the alarm's own.
      - alert: TopowatchSurge
        expr: |-
          topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary) (
            topowatch_alarm_info{kind="surge"}
            or on (stream, id) max_over_time(topowatch_alarm_info{kind="surge"}[5m])
          )) > 0
        labels: &alarm_labels
          instance: ""
          status_page: ""
          summary: ""
        annotations:
          summary: &alarm_summary "{{ .Labels.stream }}: {{ .Labels.summary }}"
          link: &alarm_link >-
            {{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream }}&alarm={{ urlquery .Labels.id }}
          runbook: >-
            Find where the rise begins: a new or rerouted flow, a flood, a batch job, or a slow dependency. A job
            that comes at the same time each day or week stops paging from its third run. If it was planned, mute it.

      - alert: TopowatchCircuitDown
        expr: |-
          topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary) (
            topowatch_alarm_info{kind="down"}
            or on (stream, id) max_over_time(topowatch_alarm_info{kind="down"}[5m])
          )) > 0
        labels: *alarm_labels
        annotations:
          summary: *alarm_summary
          link: *alarm_link
          runbook: >-
            Check the named ports' state and light levels at both ends, or the router's power and console. Then check
            that the detour has room. If the work was planned, mute the link or the router.

      - alert: TopowatchFlapping
        expr: |-
          topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary) (
            topowatch_alarm_info{kind="flapping"}
            or on (stream, id) max_over_time(topowatch_alarm_info{kind="flapping"}[5m])
          )) > 0
        labels: *alarm_labels
        annotations:
          summary: *alarm_summary
          link: *alarm_link
          runbook: >-
            Read the named ports' logs and light levels. Drain the cable until it is mended: each flap drops traffic
            while routes converge.

      - alert: TopowatchLoss
        expr: |-
          topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary) (
            topowatch_alarm_info{kind="loss"}
            or on (stream, id) max_over_time(topowatch_alarm_info{kind="loss"}[5m])
          )) > 0
        labels: *alarm_labels
        annotations:
          summary: *alarm_summary
          link: *alarm_link
          runbook: >-
            On a cable, check the receiving port's errors, the optics and any carrier in between. In a router, check
            its drop counters, filters, null routes and fabric. Drain it if the loss goes on.

      - alert: TopowatchPortErrors
        expr: |-
          topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary) (
            topowatch_alarm_info{kind="errors"}
            or on (stream, id) max_over_time(topowatch_alarm_info{kind="errors"}[5m])
          )) > 0
        labels: *alarm_labels
        annotations:
          summary: *alarm_summary
          link: *alarm_link
          runbook: >-
            Errors point to a dirty or failing fibre or optic at the named port. Discards mean that its queue is full:
            move traffic or add capacity.

      - alert: TopowatchSplit
        expr: |-
          topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary) (
            topowatch_alarm_info{kind="split"}
            or on (stream, id) max_over_time(topowatch_alarm_info{kind="split"}[5m])
          )) > 0
        labels: *alarm_labels
        annotations:
          summary: *alarm_summary
          link: *alarm_link
          runbook: >-
            On the named router, check the bundle's members, their weights and the hash settings, and look for one
            very large flow. The fullest member limits the whole bundle.

      - alert: TopowatchDrop
        expr: |-
          topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary) (
            topowatch_alarm_info{kind="drop"}
            or on (stream, id) max_over_time(topowatch_alarm_info{kind="drop"}[5m])
          )) > 0
        labels: *alarm_labels
        annotations:
          summary: *alarm_summary
          link: *alarm_link
          runbook: >-
            Check whether the load has moved or is gone: the alarm lists what rose at the same time. If nothing
            did, look upstream for a failed source, a withdrawn route or a filter. If it was planned, mute it.

      - alert: TopowatchPathAlarm
        expr: |-
          topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary) (
            topowatch_alarm_info{kind="correlation"}
            or on (stream, id) max_over_time(topowatch_alarm_info{kind="correlation"}[5m])
          )) > 0
        labels: *alarm_labels
        annotations:
          summary: *alarm_summary
          link: *alarm_link
          runbook: >-
            Compare the nodes' charts on the status page. Look for what they share: a large or rerouted flow, a
            loop, a flood, or a common power feed or line card. If the work was planned, mute the nodes in the config.

      - alert: TopowatchSubgraphAlarm
        expr: |-
          topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary) (
            topowatch_alarm_info{kind="coupling"}
            or on (stream, id) max_over_time(topowatch_alarm_info{kind="coupling"}[5m])
          )) > 0
        labels: *alarm_labels
        annotations:
          summary: *alarm_summary
          link: *alarm_link
          runbook: >-
            The alarm says which link has appeared or vanished. Check its ends for a failed circuit, a new
            adjacency or a routing change. If the change is meant to stay, update the topology file and reload.

  - name: topowatch-health
    rules:
      - alert: TopowatchDown
        expr: (up{job="topowatch"} or 0 * absent(up{job="topowatch"})) < 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape topowatch{{ with index .Labels "instance" }} at {{ . }}{{ end }}
          runbook: >-
            Nothing is being watched. Read the daemon's log. Exit status 2 is a bad config, which `topowatch check`
            explains. If the daemon runs, check its `listen` address against the scrape target. From Grafana, it
            also means that Prometheus does not answer.

      - alert: TopowatchBrokerUnreachable
        expr: topowatch_broker_up < 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: topowatch at {{ .Labels.instance }} cannot reach Kafka
          link: &daemon_link >-
            {{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/
          runbook: >-
            The status page shows the last error. Check the brokers, the route to them, and whether a certificate or
            password has expired. The daemon retries and catches up by itself.

      - alert: TopowatchSourceUnreachable
        expr: topowatch_prometheus_up < 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: topowatch at {{ .Labels.instance }} gets no whole reply from the Prometheus that it reads
          link: *daemon_link
          runbook: >-
            The status page shows the last error. Check the server, the stores behind it, and whether a certificate
            or token has expired. The daemon retries and catches up by itself.

      - alert: TopowatchNoData
        expr: topowatch_snapshot_age_seconds - 3 * topowatch_period_seconds > 120
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ .Labels.stream }}: no usable data is arriving"
          link: &stream_link >-
            {{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream }}
          runbook: >-
            The stream is blind. Check that the collector runs and writes to the stream's topic, or is scraped. If so,
            `topowatch check CONFIG --sample 100` shows how its records map to nodes.

      - alert: TopowatchStreamFailed
        expr: topowatch_stream_failed > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ .Labels.stream }}: the stream has stopped on an error"
          link: *stream_link
          runbook: >-
            The status page and the log give the error. Other streams go on, and this one is retried. If its
            stored state is at fault, start once with `--reset-state STREAM`.

      # Learning is expected, and lasts days on a slow stream. Silence and blindness have their own alerts.
      - alert: TopowatchNotReady
        expr: |-
          (topowatch_stream_ready + topowatch_stream_learning
            + (topowatch_snapshot_age_seconds - 3 * topowatch_period_seconds > bool 120)
            unless on (stream) topowatch_detector_blind == 1) < 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ .Labels.stream }}: data is arriving, but no alarm can be raised"
          link: *stream_link
          runbook: >-
            The status page gives the reason, such as a backlog that is still being read. Nothing is detected
            until it has passed.

      - alert: TopowatchDetectorBlind
        expr: last_over_time(topowatch_detector_blind[5m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ .Labels.stream }}: the {{ .Labels.detector }} detector cannot see"
          link: *stream_link
          runbook: >-
            The status page gives the reason, such as that no two neighbours both report. Mend the collection of
            the silent nodes. If the data can never suit this detector, leave it out of the stream's `detectors`.

      # This one can last for days, so it too is carried across a restart.
      - alert: TopowatchLowCoverage
        expr: last_over_time(topowatch_missing_ratio[5m]) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ .Labels.stream }}: over a fifth of its values are missing"
          link: *stream_link
          runbook: >-
            Incidents on those nodes go unseen. `topowatch check CONFIG --sample 1000` lists the nodes that get
            nothing. Mend their collection, or take retired nodes out of the topology and reload. If values come
            less often than ticks, raise the stream's `period`.

      - alert: TopowatchSilentPorts
        expr: last_over_time(topowatch_silent_ports[5m]) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ .Labels.stream }}: some cabled ports send no value, though their routers do"
          link: *stream_link
          runbook: >-
            The status page names them. Their cables are seen from one end at most. Correct the names in the
            topology, add them to the stream's `rename`, or take retired cables out, and reload.

      # Here and below, `for` outlasts the window, so that one stray record pages nobody.
      - alert: TopowatchUnknownNodes
        expr: increase(topowatch_unknown_samples_total[15m]) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ .Labels.stream }}: records name nodes that the topology lacks"
          link: *stream_link
          runbook: >-
            The status page lists the names. Add new devices to the topology and reload, or correct how the
            stream builds node names. The other values in those records are still used.

      - alert: TopowatchRejectedRecords
        expr: increase(topowatch_rejected_total[15m]) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: '{{ or (index .Labels "stream") "topowatch" }}: records keep being rejected as {{ .Labels.reason }}'
          link: *daemon_link
          runbook: >-
            The log has examples, and `kafka.rejected_topic` keeps more. Late records need a longer lateness allowance
            or a corrected clock; the other reasons need a change at the producer.

      # In seconds, because a thousand records are a moment for a collector and hours for snapshots.
      - alert: TopowatchLag
        expr: |-
          (time() - topowatch_last_tick_timestamp_seconds - 3 * topowatch_period_seconds)
            * (topowatch_lag_records > bool 0) > 300
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ .Labels.stream }}: detection is over five minutes behind its topic"
          link: *stream_link
          runbook: >-
            Alarms will be late. After an outage the lag falls by itself. If it does not and the dashboard shows a
            busy core, spread the streams over more replicas; if the core is idle, look at the brokers.

      - alert: TopowatchFallingBehind
        expr: topowatch_stream_falling_behind > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ .Labels.stream }}: records come faster than they are read"
          link: *stream_link
          runbook: >-
            Alarms come ever later. If the dashboard shows a busy core, spread the streams over more replicas. If it
            is idle, the link to the brokers is slower than the feed, or stalled; the log says when nothing comes.

      - alert: TopowatchReloadFailed
        expr: topowatch_reload_successful < 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: topowatch at {{ .Labels.instance }} refused its new config
          link: *daemon_link
          runbook: >-
            The old config is still running, but the next restart will fail. `topowatch check CONFIG` names the
            fault; mend it and reload.

      # A silent stream has nothing new to save, so the checkpoint is compared with the last snapshot.
      - alert: TopowatchStaleCheckpoint
        expr: topowatch_checkpoint_age_seconds - topowatch_snapshot_age_seconds - topowatch_period_seconds > 900
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ .Labels.stream }}: what was learned is not being saved"
          link: *stream_link
          runbook: >-
            Detection goes on, but a restart would have to read everything since the last checkpoint again. The log
            has the cause: usually a full disk, or no permission to write the state directory or topic.
