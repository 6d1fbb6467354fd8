# An example: critical incidents page, and the rest go to chat. Put your own keys in the two files named below.
route:
  receiver: chat
  group_by: [db, system, alertname, incident, severity]
  group_wait: 30s
  repeat_interval: 1d
  routes:
    # One fault trips several checks. Their alerts stay on Alertmanager's page, and the incident's notifies.
    - receiver: nobody
      matchers: [check=~".+"]
    - receiver: pager
      matchers: [severity="critical"]
      repeat_interval: 4h

receivers:
  - name: nobody
  - name: pager
    pagerduty_configs:
      - routing_key_file: /etc/alertmanager/pagerduty-key
        severity: critical
        description: "{{ range .Alerts }}{{ .Annotations.summary }}. {{ end }}"
  - name: chat
    slack_configs:
      - api_url_file: /etc/alertmanager/slack-url
        send_resolved: true
        text: "{{ range .Alerts }}{{ .Annotations.summary }}. {{ .Annotations.description }}\n{{ end }}"
