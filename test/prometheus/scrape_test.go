//go:build prometheus

package prometheus

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

// startTroubledNodes starts a secure cluster whose first member has the problems that the alerts are for, and one instance of a
// replicated queue manager.
func startTroubledNodes(t *testing.T) []*ferrytest.Node {
	ca := ferrytest.NewCertAuthority(t)
	nodes := ca.StartCluster(2, 1, `queue "OURS" { max_depth = 9 }`)
	qm1, qm2 := nodes[0], nodes[1]
	qm2.MQSC("DEF QL(Q) CLUSTER(C)")
	qm1.MustRun("m", "put", "Q")
	qm2.AwaitDepth("Q", 1)
	qm1.MQSC(fmt.Sprintf(`STOP CHANNEL(C.QM2)
		DEF QL(OUR.DLQ)
		DEF QA(DLQ) TARGET(OUR.DLQ)
		ALTER QMGR DEADQ(DLQ)
		DEF QL(FAR) USAGE(XMITQ)
		DEF CHL(TO.FAR) CHLTYPE(SDR) XMITQ(FAR) CONNAME('%s')
		ALTER QL(OURS) MAXDEPTH(10)`, ferrytest.ConnName(ferrytest.FreePort(t))))
	qm1.MustRun("m", "put", "DLQ")
	qm1.MustRun("m", "put", "Q", "--qmgr=FAR")

	branch := qm1.Client().Branch(client.XID{Format: 1, Global: "g", Branch: "b"})
	must(t, branch.Start(t.Context(), "", time.Hour))
	_, err := branch.Put(t.Context(), "OURS", client.PutOptions{}, client.Text("m"))
	must(t, err)
	must(t, branch.End(t.Context(), ""))
	_, err = branch.Prepare(t.Context())
	must(t, err)

	qm2.Configure("this is not HCL")
	qm2.Expect("", "reload", 1)
	group := ferrytest.NewGroup(t, "QM3", 3)
	instance := ca.Enroll(group.Nodes[0], false)
	group.Configure(ca.HCL)
	return append(nodes, instance.Start())
}

// server is the URL of a Prometheus.
type server string

// startPrometheus runs the shipped configuration, with other targets and shorter intervals.
func startPrometheus(t *testing.T, nodes []*ferrytest.Node) server {
	var targets []string
	for _, n := range nodes {
		targets = append(targets, ferrytest.Loopback(n.HTTPPort))
	}
	listed, err := json.Marshal(targets)
	must(t, err)
	config := regexp.MustCompile(`targets: \[.*\]`).ReplaceAllString(string(read(t, "configs/prometheus/prometheus.yml")), "targets: "+string(listed))
	if strings.Contains(config, "example.com") {
		t.Fatalf("the example's targets were not replaced:\n%s", config)
	}
	authority, err := os.ReadFile(nodes[0].Login.CA)
	must(t, err)
	dir := t.TempDir()
	for name, text := range map[string]string{
		"prometheus.yml": strings.ReplaceAll(config, "15s", "2s"), "alerts.yml": string(read(t, rulesFile)), "ca.pem": string(authority), "ferry.token": nodes[0].Login.Token,
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	address := ferrytest.Loopback(ferrytest.FreePort(t))
	command := exec.Command(tool("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+address, "--log.level=warn")
	command.Dir, command.Stderr = dir, t.Output()
	must(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	return server("http://" + address)
}

func fetch(t *testing.T, transport http.RoundTripper, address, token string) ([]byte, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	must(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return body, err
}

// await repeats a query until it has a result, and returns the labels of its series. A query over a range is how Grafana draws a chart.
func (s server) await(t *testing.T, expr string, overRange bool) (series []map[string]string) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		path := "/api/v1/query?"
		if now := time.Now().Unix(); overRange {
			path = fmt.Sprintf("/api/v1/query_range?start=%d&end=%d&step=1&", now-60, now)
		}
		var answer struct {
			Data struct {
				Result []struct{ Metric map[string]string }
			}
		}
		body, err := fetch(t, http.DefaultTransport, string(s)+path+url.Values{"query": {expr}}.Encode(), "")
		if err == nil {
			must(t, json.Unmarshal(body, &answer))
			err = errors.New("there is no result")
		}
		for _, result := range answer.Data.Result {
			series = append(series, result.Metric)
		}
		if len(series) > 0 {
			return series
		}
		if time.Now().After(deadline) || strings.HasPrefix(err.Error(), "4") {
			t.Fatalf("%s: %v", expr, err)
		}
	}
}

var (
	selector  = regexp.MustCompile(`\b((?:ferry|process|go)_\w+|up)\b(?:\{([^}]*)\})?`)
	matched   = regexp.MustCompile(`(\w+)\s*[=!][=~]?"`)
	grouping  = regexp.MustCompile(`\b(?:by|on|group_left) \(([^)]*)\)`)
	templated = regexp.MustCompile(`\{\{ ?(?:\$labels\.)?(\w+) ?\}\}`)
)

func captures(pattern *regexp.Regexp, text string) (names []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.Split(match[1], ", ")...)
	}
	return names
}

// checkServed checks that the nodes serve each metric of an expression, with the labels that it and a template use.
func (s server) checkServed(t *testing.T, expr, template string) {
	t.Helper()
	var all []map[string]string
	checkLabels := func(labels []string, series []map[string]string) {
		for _, label := range labels {
			if !slices.ContainsFunc(series, func(labels map[string]string) bool { return labels[label] != "" }) {
				t.Errorf("the label %s is not served for %s", label, expr)
			}
		}
	}
	for _, match := range selector.FindAllStringSubmatch(expr, -1) {
		series := s.await(t, match[1], false)
		checkLabels(captures(matched, match[2]), series)
		all = append(all, series...)
	}
	if len(all) == 0 {
		t.Errorf("%s uses no metric", expr)
	}
	checkLabels(slices.Concat(captures(grouping, expr), captures(templated, template)), all)
}

func TestPrometheusScrapesRealNodes(t *testing.T) {
	t.Parallel()
	nodes := startTroubledNodes(t)
	s := startPrometheus(t, nodes)
	s.await(t, fmt.Sprint("sum(up) == ", len(nodes)), false)

	t.Run("promtool accepts the metrics", func(t *testing.T) {
		for _, n := range nodes {
			page, err := fetch(t, &http.Transport{TLSClientConfig: n.ClientConfig().TLS}, n.URL()+"/metrics", n.Login.Token)
			must(t, err)
			promtool(t, string(page), "check", "metrics")
		}
	})
	t.Run("the rules use what is served", func(t *testing.T) {
		for _, r := range readRules(t) {
			s.checkServed(t, r.Expr, r.Annotations["summary"])
		}
	})
	t.Run("the problems raise their alerts", func(t *testing.T) {
		for _, expr := range []string{
			`ALERTS{alertname="FerryChannelStopped", channel="C.QM2", type="CLUSSDR"}`,
			`ALERTS{alertname="FerryChannelNotStarted", channel="TO.FAR"}`,
			`ALERTS{alertname="FerryDeadLetters", queue="OUR.DLQ"}`,
			`ALERTS{alertname="FerryInstanceLost", replica="b"}`,
			`count(ALERTS{alertname="FerryConfigDrift"}) == 1`,
			`count(ALERTS{alertname="FerryReloadFailed"}) == 1`,
			`ferry_prepared_branch_oldest_age_seconds > 0 and ferry_prepared_branches == 1`, // Its alert waits for 5 minutes.
		} {
			s.await(t, expr, false)
		}
	})
	t.Run("every query of the dashboard has a result", s.checkDashboard)
}
