apiVersion: 1
providers:
- name: memobs
  type: file
  folder: memobs
  folderUid: memobs
  options:
    path: /etc/grafana/provisioning/dashboards/memobs
