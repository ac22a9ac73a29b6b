# For a coordinator on this host that was started with --http 7448. For a group, list each coordinator.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: statgrove # The alert StatgroveDown looks for this name.
    static_configs:
      - targets: ["127.0.0.1:7448"]
