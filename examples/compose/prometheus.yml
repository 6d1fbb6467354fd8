global:
  scrape_interval: 1m
  scrape_timeout: 30s

rule_files: [memobs.rules.yml]

scrape_configs:
  - job_name: memobs
    static_configs:
      - targets: ["memobs:9477"]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]
