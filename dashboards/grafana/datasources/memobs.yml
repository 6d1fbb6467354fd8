apiVersion: 1
datasources:
- uid: memobs-prometheus
  name: memobs-prometheus
  type: prometheus
  access: proxy
  url: http://prometheus:9090
