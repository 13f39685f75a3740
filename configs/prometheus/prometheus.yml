# Scrapes secure Ferry nodes. List every node, standbys too. The files are relative to this one.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: ferry
    scheme: https
    tls_config: {ca_file: ca.pem}
    # The token of a user who has the reader role.
    authorization: {credentials_file: ferry.token}
    static_configs:
      - targets: ["mq1.example.com:9080", "mq2.example.com:9080", "mq3.example.com:9080"]
