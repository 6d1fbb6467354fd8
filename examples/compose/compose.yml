# memobs, Prometheus, Alertmanager and Grafana, on this machine only. See docs/grafana.md.
name: memobs

services:
  memobs:
    build:
      context: ../..
      dockerfile: examples/compose/Dockerfile
    command: [serve, --ingest, --host, 0.0.0.0]
    environment:
      MEMOBS_DB: ${MEMOBS_DB:-/data/memobs.db}
      MEMOBS_TOKEN: ${MEMOBS_TOKEN:?choose a token for the health page}
      # Give your application the same token, and MEMOBS_ENDPOINT=http://memobs:9477.
      MEMOBS_INGEST_TOKEN: ${MEMOBS_INGEST_TOKEN:?choose another token for your applications}
      MEMOBS_EVENTS: ${MEMOBS_EVENTS:-}
    ports: ["127.0.0.1:9477:9477"]
    volumes: ["data:/data"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../dashboards/prometheus/memobs.rules.yml:/etc/prometheus/memobs.rules.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      # Alerts show on port 9093. To have them delivered, also mount the key files that this file names.
      - ../../dashboards/prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for the user admin}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/memobs/memobs-health.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ../../dashboards/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../../dashboards/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

  # Example data. Run `docker compose run --rm demo-history` once, before the first start.
  demo:
    build:
      context: ../..
      dockerfile: examples/compose/Dockerfile
    profiles: [demo]
    entrypoint: [sh, -c]
    command: ["memobs demo --out /data && memobs metrics --db /data/memobs.db --backfill /data/history.om"]
    volumes: ["data:/data"]

  demo-history:
    image: prom/prometheus:v3.5.0
    profiles: [demo]
    depends_on:
      demo: {condition: service_completed_successfully}
    entrypoint: [promtool, tsdb, create-blocks-from, --max-block-duration=500h, openmetrics]
    command: [/data/history.om, /prometheus]
    volumes: ["data:/data:ro", "prometheus:/prometheus"]

  clickhouse:
    image: clickhouse/clickhouse-server:25.8
    profiles: [clickhouse]
    environment:
      CLICKHOUSE_DB: memobs
      CLICKHOUSE_USER: memobs
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:-}
    # Compose would demand a required variable even when this profile is off, so it is checked here.
    entrypoint: [sh, -c, ': "$${CLICKHOUSE_PASSWORD:?set CLICKHOUSE_PASSWORD}" && exec /entrypoint.sh']
    ports: ["127.0.0.1:8123:8123"]
    ulimits:
      nofile: 262144
    volumes: ["clickhouse:/var/lib/clickhouse"]
    restart: unless-stopped

volumes:
  clickhouse:
  data:
  prometheus:
  alertmanager:
  grafana:
