# Has Grafana load the dashboard. Copy this file to /etc/grafana/provisioning/dashboards, and ferry.json to the path below.
apiVersion: 1
providers:
  - name: ferry
    type: file
    folder: Ferry
    options:
      path: /var/lib/grafana/dashboards/ferry
