//go:build prometheus

package prometheus

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/ferrymq/ferry/test/checkout"
	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

var must = ferrytest.Must

const (
	rulesFile     = "configs/prometheus/alerts.yml"
	ruleTestsFile = "test/prometheus/testdata/alerts_test.yml"
)

func tool(name string) string { return checkout.Path(".tools/prometheus/bin/" + name) }

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), tool("promtool"), args...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func read(t *testing.T, file string) []byte {
	t.Helper()
	text, err := os.ReadFile(checkout.Path(file))
	must(t, err)
	return text
}

type rule struct {
	Alert, Expr string
	Annotations map[string]string
}

func readRules(t *testing.T) (all []rule) {
	var file struct{ Groups []struct{ Rules []rule } }
	must(t, yaml.Unmarshal(read(t, rulesFile), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		t.Fatal("there are no rules")
	}
	return all
}

func TestTheRulesPassTheirTests(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", checkout.Path(rulesFile))
	promtool(t, "", "test", "rules", checkout.Path(ruleTestsFile))
}

func TestEveryRuleHasAFiringAndAQuietCase(t *testing.T) {
	var file struct {
		Tests []struct {
			Cases []struct {
				Alertname string
				Expected  []any `yaml:"exp_alerts"`
			} `yaml:"alert_rule_test"`
		}
	}
	must(t, yaml.Unmarshal(read(t, ruleTestsFile), &file))
	firing, quiet := map[string]bool{}, map[string]bool{}
	for _, test := range file.Tests {
		for _, c := range test.Cases {
			if len(c.Expected) > 0 {
				firing[c.Alertname] = true
			} else {
				quiet[c.Alertname] = true
			}
		}
	}
	for _, r := range readRules(t) {
		if !firing[r.Alert] || !quiet[r.Alert] {
			t.Errorf("add a firing and a quiet case of %s to %s", r.Alert, ruleTestsFile)
		}
	}
}
