//go:build prometheus

package prometheus

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Title, Type string
		Datasource  struct{ UID string }
		Targets     []struct {
			Expr, LegendFormat string
			Instant            bool
		}
	}
}

// seriesPerChart stands for the variable "top". The nodes have many more queues than that.
const seriesPerChart = 3

var (
	variables   = strings.NewReplacer("$qmgr", ".*", "$instance", ".*", "$queue", ".*", "$top", "3", "$__range", "1h", "$__rate_interval", "5m")
	labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
)

func (s server) checkDashboard(t *testing.T) {
	var d dashboard
	must(t, json.Unmarshal(read(t, "configs/grafana/ferry.json"), &d))
	if len(d.Panels) == 0 || len(d.Templating.List) == 0 {
		t.Fatal("the dashboard is empty")
	}
	for _, variable := range d.Templating.List {
		if variable.Type == "query" {
			parts := labelValues.FindStringSubmatch(variables.Replace(variable.Query))
			s.checkServed(t, parts[1], "{{"+parts[2]+"}}")
		}
	}
	for _, panel := range d.Panels {
		if panel.Type != "row" && (len(panel.Targets) == 0 || panel.Datasource.UID != "${datasource}") {
			t.Errorf("the panel %q needs a query, on the chosen data source", panel.Title)
		}
		for _, target := range panel.Targets {
			expr := variables.Replace(target.Expr)
			s.checkServed(t, expr, target.LegendFormat)
			series := s.await(t, expr, !target.Instant)
			for _, label := range captures(templated, target.LegendFormat) {
				if series[0][label] == "" {
					t.Errorf("the result of the panel %q has no %s for its legend", panel.Title, label)
				}
			}
			if series[0]["queue"] != "" && len(series) > seriesPerChart {
				t.Errorf("the panel %q shows %d queues", panel.Title, len(series))
			}
		}
	}
}
