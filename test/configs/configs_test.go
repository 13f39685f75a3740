// Package configs_test runs the files in configs/, and the commands that go with them, as real processes.
package configs_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

const configs = "../../configs/"

func nodeFrom(t *testing.T, name, file string) *ferrytest.Node {
	n := ferrytest.NewNode(t, name)
	n.Args = []string{"--config", configs + file}
	n.Env = []string{"FERRY_DATA=" + n.Dir, "FERRY_LISTEN=" + n.Address(), "FERRY_HTTP=" + ferrytest.Loopback(n.HTTPPort), "FERRY_AMQP=" + ferrytest.Loopback(n.AMQPPort)}
	return n
}

// awaitCluster waits until each host has every instance of ORDERS, and sees every member up.
func awaitCluster(t *testing.T, members int, hosts ...*ferrytest.Node) {
	t.Helper()
	for _, n := range hosts {
		testwait.UntilSlowly(t, func() error {
			shown, _ := n.Run("DISPLAY QCLUSTER(ORDERS)\nDISPLAY CLUSQMGR(*) LIVENESS", "mqsc")
			if strings.Count(shown, "QUEUE(ORDERS)") != len(hosts) || strings.Count(shown, "LIVENESS(UP)") != members {
				return fmt.Errorf("%s shows %s", n.Name, shown)
			}
			return nil
		})
	}
}

func awaitDepths(t *testing.T, want int, hosts ...*ferrytest.Node) {
	t.Helper()
	for _, n := range hosts {
		n.AwaitDepth("ORDERS", want)
	}
}

func TestNoFileIsLeftUntested(t *testing.T) {
	tested := []string{
		"directory/node.hcl", "directory/queues.hcl", "directory/security.hcl",
		"gateway/qm1.hcl", "gateway/qm2.hcl", "gateway/qm3.hcl", "gateway/qm4.hcl", "grafana/ferry.json", "grafana/provider.yml",
		"kubernetes/ferry.yaml", "prometheus/alerts.yml", "prometheus/prometheus.yml", "replicated/node.hcl",
		"single/invoices.mqsc", "single/node.hcl",
		"stock-prices/branch.hcl", "stock-prices/exchange.hcl", "three-hosts/node.hcl", "triggered/dlq.rules", "triggered/invoice.sh", "triggered/node.hcl",
	}
	files, err := fs.Glob(os.DirFS(filepath.Clean(configs)), "*/*")
	if err != nil || !slices.Equal(files, tested) {
		t.Fatalf("configs/ holds %q (%v); give each file a test here", files, err)
	}
}

func TestSingleNode(t *testing.T) {
	t.Parallel()
	n := nodeFrom(t, "QM1", "single/node.hcl").Start()
	n.MustRun("usual", "put", "ORDERS")
	n.MustRun("urgent", "put", "ORDERS.URGENT")
	n.MQSC("ALTER QLOCAL(ORDERS) MAXDEPTH(7)\nDELETE QLOCAL(INVOICES)")
	n.Stop()

	n.Start()
	if got := n.MustRun("", "get", "ORDERS"); got != "urgent\nusual\n" {
		t.Errorf("got %q", got)
	}
	if status := n.MustRun("", "status"); !strings.Contains(status, "QLOCAL(ORDERS) has MAXDEPTH(7); the file says MAXDEPTH(100000)") {
		t.Errorf("the status shows no drift:\n%s", status)
	}
	if shown, code := n.Run("DISPLAY QLOCAL(INVOICES)", "mqsc"); code != 10 {
		t.Errorf("the script ran again:\n%s", shown)
	}
}

func TestDirectory(t *testing.T) {
	t.Parallel()
	nodeFrom(t, "QM1", "directory").Start().AwaitMQSC(`DISPLAY QLOCAL(ORDERS.ARCHIVE) MAXDEPTH BOTHRESH
		DISPLAY CHLAUTH(SHOP.QM1) MATCH(RUNCHECK) QMNAME(SHOP) ADDRESS('192.0.2.1')
		DISPLAY ENTAUTH PRINCIPAL('shop') OBJTYPE(QUEUE) OBJNAME(ORDERS.NEW)`, "MAXDEPTH(10000)", "BOTHRESH(5)", "MCAUSER(shop)", "PUT,SETALL")
}

func TestTriggeredNode(t *testing.T) {
	t.Parallel()
	n := nodeFrom(t, "QM1", "triggered/node.hcl")
	n.Env = append(n.Env, "PATH="+filepath.Dir(ferrytest.Binary())+string(os.PathListSeparator)+os.Getenv("PATH"))
	n.Start().MustRun("two anchors", "put", "ORDERS")
	if got := n.MustRun("", "get", "INVOICES", "--count=1", "--wait=1m"); got != "Invoice for two anchors\n" {
		t.Errorf("got %q", got)
	}
}

func TestGatewayCluster(t *testing.T) {
	t.Parallel()
	var nodes []*ferrytest.Node
	var addresses []string
	for _, name := range []string{"QM1", "QM2", "QM3", "QM4"} {
		n := nodeFrom(t, name, "gateway/"+strings.ToLower(name)+".hcl")
		nodes, addresses = append(nodes, n), append(addresses, name+"_ADDRESS="+n.Address())
	}
	// Each starts before those that it needs.
	for _, n := range slices.Backward(nodes) {
		n.Env = append(n.Env, addresses...)
		n.Start()
	}
	awaitCluster(t, 3, nodes[:2]...)
	nodes[3].MustRun(strings.Repeat("order\n", 100), "put", "NEW.ORDERS")
	awaitDepths(t, 50, nodes[:2]...)
}

// The flags keep this run on loopback. test/netns runs the file without them.
func TestThreeHosts(t *testing.T) {
	t.Parallel()
	var nodes []*ferrytest.Node
	var seeds []string
	for i := range 3 {
		n := nodeFrom(t, fmt.Sprint("A.LONG.QUEUE.MANAGER.NAME.", i), "three-hosts/node.hcl")
		nodes, seeds = append(nodes, n), append(seeds, n.Address())
	}
	ca := ferrytest.NewCertAuthority(t)
	token, hash := broker.NewToken()
	for _, n := range nodes {
		ca.ThreeHosts(n)
		n.Env = append(n.Env, "FERRY_ORDERS_HASH="+hash)
		n.Args = append(n.Args, "--listen", n.Address(), "--http", ferrytest.Loopback(n.HTTPPort), "--amqp", ferrytest.Loopback(n.AMQPPort))
		n.Env = append(n.Env, "FERRY_NAME="+n.Name, "FERRY_HOST=127.0.0.1", fmt.Sprint("FERRY_PORT=", n.Port), "FERRY_SEEDS="+strings.Join(seeds, ","))
		n.Start()
	}
	awaitCluster(t, 3, nodes...)
	orders := nodes[1].As(ferrytest.Login{Token: token})
	orders.MustRun(strings.Repeat("order\n", 99), "put", "ORDERS")
	orders.Expect("CLEAR QLOCAL(ORDERS)", "mqsc", 10, "Not authorized")
	awaitDepths(t, 33, nodes...)
}

func TestStockPrices(t *testing.T) {
	t.Parallel()
	exchange, branch := nodeFrom(t, "EXCHANGE", "stock-prices/exchange.hcl"), nodeFrom(t, "BRANCH", "stock-prices/branch.hcl")
	for _, n := range []*ferrytest.Node{branch, exchange} {
		n.Env = append(n.Env, "EXCHANGE_ADDRESS="+exchange.Address(), "BRANCH_ADDRESS="+branch.Address())
		n.Start()
	}
	exchange.MustRun("142.50", "pub", "stocks/NewYork/InformationTechnology/IBM", "--retain")
	exchange.MustRun("6.81", "pub", "stocks/London/Banks/HSBC", "--retain")
	branch.Expect("", "sub stocks/*/*/IBM --by-char --topics --count 1", 0, "stocks/NewYork/InformationTechnology/IBM\t142.50\n")
	branch.Expect("", "get LONDON --count 1 --wait 1m", 0, "6.81\n")
	exchange.Expect("", "sub --durable audit --wait 0s", 0, "142.50\n6.81\n")
}

func TestReplicated(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3)
	for i, n := range g.Nodes {
		n.IsInstance, n.Args = true, []string{"--config", configs + "replicated/node.hcl"}
		n.Env = strings.Fields(fmt.Sprintf("FERRY_INSTANCE=%s FERRY_DATA=%s FERRY_PORT=%d FERRY_HTTP_PORT=%d FERRY_AMQP_PORT=%d FERRY_A=%s FERRY_B=%s FERRY_C=%s",
			ferrytest.InstanceName(i), n.Dir, n.Port, n.HTTPPort, n.AMQPPort, g.Nodes[0].Address(), g.Nodes[1].Address(), g.Nodes[2].Address()))
	}
	a := g.Start().Nodes[0]
	a.MustRun("hello", "put", "ORDERS", "--url", g.URLs())
	a.Kill()
	a.Expect("", "get ORDERS --url "+g.URLs(), 0, "hello")
}
