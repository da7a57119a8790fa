apiVersion: 1
providers:
  - name: intent-worker
    folder: intent-worker
    type: file
    options: {path: /etc/grafana/dashboards}
