# Scrapes the watch and the uplink of deploy/seaspot.toml, on this machine.
global: {scrape_interval: 5s, evaluation_interval: 5s}
rule_files: [prometheus-rules.yml]
scrape_configs:
  - job_name: seaspot
    static_configs:
      - targets: ["127.0.0.1:9750", "127.0.0.1:9751"]
