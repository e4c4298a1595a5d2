# The whole stack on simulated traffic: docker compose --file deploy/docker/compose.yaml up --build
name: topowatch

x-topowatch: &topowatch
  build:
    context: ../..
    dockerfile: deploy/docker/Dockerfile
  configs:
    - source: topowatch
      target: /etc/topowatch/topowatch.yaml
    - source: topology
      target: /etc/topowatch/backbone.csv
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  kafka:
    image: apache/kafka:4.1.0
    # The image drops all of its defaults once any property is set.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_LISTENERS: STACK://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: STACK://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STACK:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 1m
    restart: unless-stopped

  topowatch:
    <<: *topowatch
    depends_on:
      kafka: {condition: service_healthy}
    volumes: ["state:/var/lib/topowatch", "cache:/var/cache/topowatch"]
    ports: ["127.0.0.1:9477:9477"]
    stop_grace_period: 1m

  # Half an hour of history at once, then a snapshot a second, with an incident every ten minutes.
  feed:
    <<: *topowatch
    depends_on:
      topowatch: {condition: service_healthy}
    entrypoint: [sh, -ec]
    command:
      - |
        topowatch simulate /tmp/feed --topology /etc/topowatch/backbone.csv --period 1s --history 1800 --incidents 144 --live
        exec topowatch publish /tmp/feed/signal.csv --config /etc/topowatch/topowatch.yaml --live
    healthcheck: {disable: true}

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command: [--config.file=/etc/alertmanager/alertmanager.yml, --storage.path=/alertmanager, --cluster.listen-address=]
    volumes: ["../prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro"]
    ports: ["127.0.0.1:9093:9093"]
    restart: unless-stopped

  # Alertmanager and Grafana both notify it, to show either way: docker compose logs pager
  pager:
    <<: *topowatch
    volumes: ["./pager.py:/opt/pager.py:ro"]
    entrypoint: [python, /opt/pager.py]
    command: [0.0.0.0, "8080"]
    healthcheck: {disable: true}

  grafana:
    image: grafana/grafana:12.1.0
    depends_on: [prometheus]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/topowatch/topowatch.json
    volumes:
      - ../grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../grafana/provisioning/alerting/topowatch-rules.yaml:/etc/grafana/provisioning/alerting/rules.yaml:ro
      - ../grafana/provisioning/alerting/topowatch-contact-point.yaml:/etc/grafana/provisioning/alerting/contact.yaml:ro
      - ./grafana-policy.yaml:/etc/grafana/provisioning/alerting/policy.yaml:ro
      - ../grafana/dashboards:/etc/grafana/dashboards/topowatch:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

configs:
  topowatch:
    file: topowatch.yaml
  topology:
    file: ../../daemon/topowatchd/simulation/backbone.csv

volumes:
  cache:
  grafana:
  kafka:
  prometheus:
  state:
