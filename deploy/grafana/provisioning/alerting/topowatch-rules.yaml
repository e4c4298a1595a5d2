# Written by `make generate` from deploy/prometheus/alerts.yml.
apiVersion: 1
groups:
- orgId: 1
  name: topowatch-alarms
  folder: topowatch
  interval: 20s
  rules:
  - uid: topowatch-surge
    title: TopowatchSurge
    condition: B
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      instance: ''
      status_page: ''
      summary: ''
    annotations:
      summary: '{{ .Labels.stream }}: {{ .Labels.summary }}'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}&alarm={{ urlquery .Labels.id }}'
      runbook: 'Find where the rise begins: a new or rerouted flow, a flood, a batch job, or a slow dependency. A job that
        comes at the same time each day or week stops paging from its third run. If it was planned, mute it.'
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: "topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary)\
          \ (\n  topowatch_alarm_info{kind=\"surge\"}\n  or on (stream, id) max_over_time(topowatch_alarm_info{kind=\"surge\"\
          }[5m])\n))"
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.0
  - uid: topowatch-circuit-down
    title: TopowatchCircuitDown
    condition: B
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      instance: ''
      status_page: ''
      summary: ''
    annotations:
      summary: '{{ .Labels.stream }}: {{ .Labels.summary }}'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}&alarm={{ urlquery .Labels.id }}'
      runbook: Check the named ports' state and light levels at both ends, or the router's power and console. Then check that
        the detour has room. If the work was planned, mute the link or the router.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: "topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary)\
          \ (\n  topowatch_alarm_info{kind=\"down\"}\n  or on (stream, id) max_over_time(topowatch_alarm_info{kind=\"down\"\
          }[5m])\n))"
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.0
  - uid: topowatch-flapping
    title: TopowatchFlapping
    condition: B
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      instance: ''
      status_page: ''
      summary: ''
    annotations:
      summary: '{{ .Labels.stream }}: {{ .Labels.summary }}'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}&alarm={{ urlquery .Labels.id }}'
      runbook: 'Read the named ports'' logs and light levels. Drain the cable until it is mended: each flap drops traffic
        while routes converge.'
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: "topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary)\
          \ (\n  topowatch_alarm_info{kind=\"flapping\"}\n  or on (stream, id) max_over_time(topowatch_alarm_info{kind=\"\
          flapping\"}[5m])\n))"
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.0
  - uid: topowatch-loss
    title: TopowatchLoss
    condition: B
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      instance: ''
      status_page: ''
      summary: ''
    annotations:
      summary: '{{ .Labels.stream }}: {{ .Labels.summary }}'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}&alarm={{ urlquery .Labels.id }}'
      runbook: On a cable, check the receiving port's errors, the optics and any carrier in between. In a router, check its
        drop counters, filters, null routes and fabric. Drain it if the loss goes on.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: "topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary)\
          \ (\n  topowatch_alarm_info{kind=\"loss\"}\n  or on (stream, id) max_over_time(topowatch_alarm_info{kind=\"loss\"\
          }[5m])\n))"
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.0
  - uid: topowatch-port-errors
    title: TopowatchPortErrors
    condition: B
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      instance: ''
      status_page: ''
      summary: ''
    annotations:
      summary: '{{ .Labels.stream }}: {{ .Labels.summary }}'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}&alarm={{ urlquery .Labels.id }}'
      runbook: 'Errors point to a dirty or failing fibre or optic at the named port. Discards mean that its queue is full:
        move traffic or add capacity.'
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: "topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary)\
          \ (\n  topowatch_alarm_info{kind=\"errors\"}\n  or on (stream, id) max_over_time(topowatch_alarm_info{kind=\"errors\"\
          }[5m])\n))"
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.0
  - uid: topowatch-split
    title: TopowatchSplit
    condition: B
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      instance: ''
      status_page: ''
      summary: ''
    annotations:
      summary: '{{ .Labels.stream }}: {{ .Labels.summary }}'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}&alarm={{ urlquery .Labels.id }}'
      runbook: On the named router, check the bundle's members, their weights and the hash settings, and look for one very
        large flow. The fullest member limits the whole bundle.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: "topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary)\
          \ (\n  topowatch_alarm_info{kind=\"split\"}\n  or on (stream, id) max_over_time(topowatch_alarm_info{kind=\"split\"\
          }[5m])\n))"
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.0
  - uid: topowatch-drop
    title: TopowatchDrop
    condition: B
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      instance: ''
      status_page: ''
      summary: ''
    annotations:
      summary: '{{ .Labels.stream }}: {{ .Labels.summary }}'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}&alarm={{ urlquery .Labels.id }}'
      runbook: 'Check whether the load has moved or is gone: the alarm lists what rose at the same time. If nothing did, look
        upstream for a failed source, a withdrawn route or a filter. If it was planned, mute it.'
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: "topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary)\
          \ (\n  topowatch_alarm_info{kind=\"drop\"}\n  or on (stream, id) max_over_time(topowatch_alarm_info{kind=\"drop\"\
          }[5m])\n))"
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.0
  - uid: topowatch-path-alarm
    title: TopowatchPathAlarm
    condition: B
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      instance: ''
      status_page: ''
      summary: ''
    annotations:
      summary: '{{ .Labels.stream }}: {{ .Labels.summary }}'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}&alarm={{ urlquery .Labels.id }}'
      runbook: 'Compare the nodes'' charts on the status page. Look for what they share: a large or rerouted flow, a loop,
        a flood, or a common power feed or line card. If the work was planned, mute the nodes in the config.'
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: "topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary)\
          \ (\n  topowatch_alarm_info{kind=\"correlation\"}\n  or on (stream, id) max_over_time(topowatch_alarm_info{kind=\"\
          correlation\"}[5m])\n))"
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.0
  - uid: topowatch-subgraph-alarm
    title: TopowatchSubgraphAlarm
    condition: B
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    labels:
      instance: ''
      status_page: ''
      summary: ''
    annotations:
      summary: '{{ .Labels.stream }}: {{ .Labels.summary }}'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}&alarm={{ urlquery .Labels.id }}'
      runbook: The alarm says which link has appeared or vanished. Check its ends for a failed circuit, a new adjacency or
        a routing change. If the change is meant to stay, update the topology file and reload.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: "topk by (stream, id) (1, max by (instance, status_page, stream, detector, id, kind, severity, at, nodes, summary)\
          \ (\n  topowatch_alarm_info{kind=\"coupling\"}\n  or on (stream, id) max_over_time(topowatch_alarm_info{kind=\"\
          coupling\"}[5m])\n))"
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.0
- orgId: 1
  name: topowatch-health
  folder: topowatch
  interval: 20s
  rules:
  - uid: topowatch-down
    title: TopowatchDown
    condition: B
    for: 5m
    noDataState: OK
    execErrState: Alerting
    labels:
      severity: critical
    annotations:
      summary: Prometheus cannot scrape topowatch{{ with index .Labels "instance" }} at {{ . }}{{ end }}
      runbook: Nothing is being watched. Read the daemon's log. Exit status 2 is a bad config, which `topowatch check` explains.
        If the daemon runs, check its `listen` address against the scrape target. From Grafana, it also means that Prometheus
        does not answer.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: (up{job="topowatch"} or 0 * absent(up{job="topowatch"}))
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: lt
            params:
            - 1.0
  - uid: topowatch-broker-unreachable
    title: TopowatchBrokerUnreachable
    condition: B
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      summary: topowatch at {{ .Labels.instance }} cannot reach Kafka
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/'
      runbook: The status page shows the last error. Check the brokers, the route to them, and whether a certificate or password
        has expired. The daemon retries and catches up by itself.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: topowatch_broker_up
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: lt
            params:
            - 1.0
  - uid: topowatch-source-unreachable
    title: TopowatchSourceUnreachable
    condition: B
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      summary: topowatch at {{ .Labels.instance }} gets no whole reply from the Prometheus that it reads
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/'
      runbook: The status page shows the last error. Check the server, the stores behind it, and whether a certificate or
        token has expired. The daemon retries and catches up by itself.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: topowatch_prometheus_up
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: lt
            params:
            - 1.0
  - uid: topowatch-no-data
    title: TopowatchNoData
    condition: B
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      summary: '{{ .Labels.stream }}: no usable data is arriving'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}'
      runbook: The stream is blind. Check that the collector runs and writes to the stream's topic, or is scraped. If so,
        `topowatch check CONFIG --sample 100` shows how its records map to nodes.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: topowatch_snapshot_age_seconds - 3 * topowatch_period_seconds
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 120.0
  - uid: topowatch-stream-failed
    title: TopowatchStreamFailed
    condition: B
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      summary: '{{ .Labels.stream }}: the stream has stopped on an error'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}'
      runbook: The status page and the log give the error. Other streams go on, and this one is retried. If its stored state
        is at fault, start once with `--reset-state STREAM`.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: topowatch_stream_failed
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.0
  - uid: topowatch-not-ready
    title: TopowatchNotReady
    condition: B
    for: 30m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.stream }}: data is arriving, but no alarm can be raised'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}'
      runbook: The status page gives the reason, such as a backlog that is still being read. Nothing is detected until it
        has passed.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: "(topowatch_stream_ready + topowatch_stream_learning\n  + (topowatch_snapshot_age_seconds - 3 * topowatch_period_seconds\
          \ > bool 120)\n  unless on (stream) topowatch_detector_blind == 1)"
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: lt
            params:
            - 1.0
  - uid: topowatch-detector-blind
    title: TopowatchDetectorBlind
    condition: B
    for: 30m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.stream }}: the {{ .Labels.detector }} detector cannot see'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}'
      runbook: The status page gives the reason, such as that no two neighbours both report. Mend the collection of the silent
        nodes. If the data can never suit this detector, leave it out of the stream's `detectors`.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: last_over_time(topowatch_detector_blind[5m])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.0
  - uid: topowatch-low-coverage
    title: TopowatchLowCoverage
    condition: B
    for: 15m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.stream }}: over a fifth of its values are missing'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}'
      runbook: Incidents on those nodes go unseen. `topowatch check CONFIG --sample 1000` lists the nodes that get nothing.
        Mend their collection, or take retired nodes out of the topology and reload. If values come less often than ticks,
        raise the stream's `period`.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: last_over_time(topowatch_missing_ratio[5m])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.2
  - uid: topowatch-silent-ports
    title: TopowatchSilentPorts
    condition: B
    for: 1h
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.stream }}: some cabled ports send no value, though their routers do'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}'
      runbook: The status page names them. Their cables are seen from one end at most. Correct the names in the topology,
        add them to the stream's `rename`, or take retired cables out, and reload.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: last_over_time(topowatch_silent_ports[5m])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.0
  - uid: topowatch-unknown-nodes
    title: TopowatchUnknownNodes
    condition: B
    for: 20m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.stream }}: records name nodes that the topology lacks'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}'
      runbook: The status page lists the names. Add new devices to the topology and reload, or correct how the stream builds
        node names. The other values in those records are still used.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: increase(topowatch_unknown_samples_total[15m])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.0
  - uid: topowatch-rejected-records
    title: TopowatchRejectedRecords
    condition: B
    for: 20m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ or (index .Labels "stream") "topowatch" }}: records keep being rejected as {{ .Labels.reason }}'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/'
      runbook: The log has examples, and `kafka.rejected_topic` keeps more. Late records need a longer lateness allowance
        or a corrected clock; the other reasons need a change at the producer.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: increase(topowatch_rejected_total[15m])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.0
  - uid: topowatch-lag
    title: TopowatchLag
    condition: B
    for: 15m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.stream }}: detection is over five minutes behind its topic'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}'
      runbook: Alarms will be late. After an outage the lag falls by itself. If it does not and the dashboard shows a busy
        core, spread the streams over more replicas; if the core is idle, look at the brokers.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: "(time() - topowatch_last_tick_timestamp_seconds - 3 * topowatch_period_seconds)\n  * (topowatch_lag_records\
          \ > bool 0)"
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 300.0
  - uid: topowatch-falling-behind
    title: TopowatchFallingBehind
    condition: B
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.stream }}: records come faster than they are read'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}'
      runbook: Alarms come ever later. If the dashboard shows a busy core, spread the streams over more replicas. If it is
        idle, the link to the brokers is slower than the feed, or stalled; the log says when nothing comes.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: topowatch_stream_falling_behind
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 0.0
  - uid: topowatch-reload-failed
    title: TopowatchReloadFailed
    condition: B
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: topowatch at {{ .Labels.instance }} refused its new config
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/'
      runbook: The old config is still running, but the next restart will fail. `topowatch check CONFIG` names the fault;
        mend it and reload.
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: topowatch_reload_successful
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: lt
            params:
            - 1.0
  - uid: topowatch-stale-checkpoint
    title: TopowatchStaleCheckpoint
    condition: B
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.stream }}: what was learned is not being saved'
      link: '{{ or (index .Labels "status_page") (print "http://" .Labels.instance) }}/?stream={{ urlquery .Labels.stream
        }}'
      runbook: 'Detection goes on, but a restart would have to read everything since the last checkpoint again. The log has
        the cause: usually a full disk, or no permission to write the state directory or topic.'
    data:
    - refId: A
      datasourceUid: topowatch-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: topowatch_checkpoint_age_seconds - topowatch_snapshot_age_seconds - topowatch_period_seconds
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params:
            - 900.0
