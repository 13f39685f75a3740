// Package prometheus tests the alert rules and the Grafana dashboard with promtool, and with a Prometheus that scrapes real
// nodes. Run it with "make test-prometheus".
package prometheus
