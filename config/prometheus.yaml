# For compose.yaml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts/rules.yaml]

scrape_configs:
  - job_name: intent-worker
    static_configs:
      - targets: ["worker:9464"]
