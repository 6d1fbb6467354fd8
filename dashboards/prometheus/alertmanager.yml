# An example: critical findings page, and the rest go to chat. Put your own keys in the two files named below.
route:
  receiver: chat
  group_by: [db, system, severity]
  group_wait: 30s
  repeat_interval: 1d
  routes:
    - receiver: pager
      matchers: [severity="critical"]
      repeat_interval: 4h

# One fault trips several checks. Hear of the cause, and not of each effect.
inhibit_rules:
  - source_matchers: [check="noop_drift"]
    target_matchers: [check=~"noop_low|noop_high|superlinear_growth"]
    equal: [db, system]
  - source_matchers: [check="nothing_stored"]
    target_matchers: [check=~"noop_high|empty_recalls"]
    equal: [db, system]

receivers:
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
