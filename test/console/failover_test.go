package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// replicated is QM1 as three instances, and what a test knows of them.
type replicated struct {
	*ferrytest.Group
	t *testing.T
}

func newReplicated(t *testing.T) replicated {
	g := ferrytest.NewGroup(t, "QM1", 3)
	g.Settings = "election_timeout = \"3s\"\n" // So that a busy machine causes no failover of its own.
	return replicated{g, t}
}

// activeAmong waits until one of the instances says that it is active, and returns its index.
func (g replicated) activeAmong(indexes ...int) (active int) {
	g.t.Helper()
	testwait.Until(g.t, func() error {
		for _, active = range indexes {
			if list, err := g.Nodes[active].Client().Instances(g.t.Context()); err == nil && list.Active == list.Instance {
				return nil
			}
		}
		return fmt.Errorf("none of %v is active", indexes)
	})
	return active
}

func (b browser) awaitURL(address string) {
	b.t.Helper()
	b.await("location.href === " + strconv.Quote(address))
}

func (b browser) switchOverTo(instance int) {
	b.t.Helper()
	b.press("Switch over…")
	b.choose("Instance to make active", ferrytest.InstanceName(instance))
	b.press("Switch over")
}

// balancer stands for a load balancer whose health check has found one node.
type balancer struct {
	*httptest.Server
	node atomic.Pointer[ferrytest.Node]
}

func startBalancer(t *testing.T, first *ferrytest.Node, change func(*http.Response) error) *balancer {
	lb := &balancer{}
	lb.node.Store(first)
	lb.Server = httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: ferrytest.Loopback(lb.node.Load().HTTPPort)})
			r.Out.Host = r.In.Host
		},
		ModifyResponse: change,
		ErrorHandler:   func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(lb.Close)
	return lb
}

func TestTheConsoleFollowsTheActiveInstance(t *testing.T) {
	parallel(t)
	g := newReplicated(t)
	g.Configure(`queue "ORDERS" {}`).Start()
	first := g.AwaitHealthy()
	second, third := (first+1)%3, (first+2)%3
	name := ferrytest.InstanceName

	b := open(t, g.Nodes[second], "#/queues/ORDERS")
	b.awaitURL(g.Nodes[first].URL() + "/#/queues/ORDERS")
	b.see("The console has moved to instance " + name(first))

	b.visit("#/queues/ORDERS?tab=put")
	b.fill("Message text", "half a thought")
	g.Nodes[first].MustRun("", "replication", "switchover", "--to", name(third))
	b.see("Instance "+name(first)+" of QM1 is a standby", "Instance "+name(third)+" is active", "This tab stays here")
	b.fill("Message text", "")
	b.awaitURL(g.Nodes[third].URL() + "/#/queues/ORDERS?tab=put")

	g.AwaitHealthy()
	b.visit("#/")
	b.see(name(third)+" active", name(second)+" standby", g.Nodes[first].URL())
	b.look("instances")
	b.loseAnswer("POST", "switchover")
	b.switchOverTo(second)
	b.awaitURL(g.Nodes[second].URL() + "/#/")
	b.see(name(second)+" active", name(first)+" standby")
	if active := g.AwaitHealthy(); active != second {
		t.Fatalf("instance %s is active", name(active))
	}

	b.visit("#/channels")
	b.fill("Search", "ORD") // It is in the address, so it does not keep the console from moving.
	g.Nodes[second].Kill()
	active := g.activeAmong(first, third)
	b.awaitURL(g.Nodes[active].URL() + "/#/channels?search=ORD")

	b.visit("#/")
	b.see(name(second) + " down")
	survivor := first + third - active
	g.Nodes[active].Kill()
	b.see("Instance "+name(active)+" of QM1 has not answered since", "No instance of QM1 is active: that takes 2 of the 3", "was active", "Not current")
	b.seeNo("All is well", "Switch over")
	b.look("no-majority")

	// An instance that starts alone does not know the others' addresses, and its page must learn them later.
	g.Nodes[survivor].Kill()
	b.see("It is not known which instance is active", "Open instance "+name(second))
	g.Nodes[second].Start()
	b.press("Open instance " + name(second))
	b.awaitURL(g.Nodes[second].URL() + "/#/")
	b.visit("#/queues/ORDERS")
	b.reload()
	b.see("No instance of QM1 is active", name(active)+" down", "Start the instances that are down")
	b.look("no-majority-page")
	g.Nodes[survivor].Start()
	b.awaitURL(g.Nodes[g.activeAmong(second, survivor)].URL() + "/#/queues/ORDERS")
	b.await(`document.title.startsWith("ORDERS")`)
}

func TestSwitchingOverThroughAnotherMemberAndBehindALoadBalancer(t *testing.T) {
	parallel(t)
	relay := ferrytest.NewNode(t, "QM2")
	relay.Configure(ferrytest.ClusterBlock("full", relay))
	relay.Start()
	g := newReplicated(t)
	g.Configure(ferrytest.ClusterBlock("partial", relay)).Start()
	first := g.AwaitHealthy()
	second, third := (first+1)%3, (first+2)%3
	name := ferrytest.InstanceName
	b := open(t, relay, "#/?on=QM1")

	b.press("Switch over…")
	b.see("Non-persistent messages and temporary queues are lost")
	b.look("switch-over")
	g.Nodes[third].Kill()
	g.Nodes[first].Await("", []string{"replication"}, "instance "+name(third)+" is down")
	b.choose("Instance to make active", name(third))
	b.press("Switch over")
	b.see("is not a standby that is up to date")

	b.choose("Instance to make active", name(second))
	b.press("Switch over")
	b.see("Instance " + name(second) + " of QM1 is active.")
	g.activeAmong(second)
	b.see(name(second)+" active", name(first)+" standby")
	b.awaitURL(relay.URL() + "/#/?on=QM1")

	lb := startBalancer(t, g.Nodes[second], nil)
	b.do(chromedp.Navigate(lb.URL + "/#/"))
	b.see(name(first) + " standby")
	b.switchOverTo(first)
	b.see("Instance " + name(first) + " of QM1 is active.")
	b.see("Instance "+name(second)+" of QM1 is a standby", "as soon as its address leads to the active instance", "Open instance "+name(first))
	b.look("standby")
	lb.node.Store(g.Nodes[first])
	b.see(name(first)+" active", name(second)+" standby")
	b.seeNo("is a standby", "Not current")
	b.awaitURL(lb.URL + "/#/")
}

func TestAFailoverWithTLSAndUsersLosesNoWork(t *testing.T) {
	parallel(t)
	ca := ferrytest.NewCertAuthority(t)
	g := newReplicated(t)
	login := ca.Enroll(g.Nodes[0], false).Login
	for _, n := range g.Nodes {
		n.Login = login
	}
	g.Configure(ca.HCL + usersHCL(t) + `queue "ORDERS" {}`).Start()
	first := g.AwaitHealthy()
	name := ferrytest.InstanceName
	checkWhoMayReadTheInstances(t, g.Nodes[first], g.Nodes[(first+1)%3])

	b := open(t, g.Nodes[(first+1)%3], "#/")
	b.awaitURL(g.Nodes[first].URL() + "/#/")
	b.logInAsReader()
	b.see(name(first) + " active")
	b.seeNo("Switch over")
	b.press("Log out")
	b.logInAsAdmin(g.Nodes[first])

	// The message is stored, but its answer is lost, and then its instance hangs.
	b.visit("#/queues/ORDERS?tab=put")
	b.fill("Message text", "one order")
	b.loseAnswer("POST", "ORDERS/messages")
	b.press("Put message")
	b.see("It is not known whether")
	defer g.Nodes[first].Pause()()
	active := g.activeAmong((first+1)%3, (first+2)%3)
	way := "Open instance " + name(active) + " in a new tab"
	b.see("Instance "+name(active)+" is active", "This tab stays here", way)
	b.look("failover-held")
	view, leadsThere := strings.CutPrefix(b.eval(control(way)+".href"), g.Nodes[active].URL()+"/")
	if typed := b.valueOf("Message text"); typed != "one order" || !leadsThere {
		t.Fatalf("the form has %q, and the link leads to %s", typed, view)
	}

	b.home = g.Nodes[active].URL()
	b = b.newTab(view)
	b.see("The console has moved to instance "+name(active), "A login does not outlast")
	b.look("failover-login")
	b.logInAsAdmin(g.Nodes[active])
	b.see("It is not known whether")
	b.fill("Message text", "one order")
	b.press("Put message")
	b.see("had arrived, so the message is as it was sent")
	if depth := g.Nodes[active].Depth("ORDERS"); depth != 1 {
		t.Errorf("ORDERS has %d messages", depth)
	}
}

// checkWhoMayReadTheInstances calls without a login, as web pages would.
func checkWhoMayReadTheInstances(t *testing.T, active, standby *ferrytest.Node) {
	transport := &http.Transport{TLSClientConfig: active.ClientConfig().TLS, DisableKeepAlives: true}
	get := func(n *ferrytest.Node, path, host, origin string) (int, http.Header) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, n.URL()+path, nil)
		must(t, err)
		request.Host = host
		request.Header.Set("Accept", "text/html")
		request.Header.Set("Origin", origin)
		response, err := transport.RoundTrip(request)
		must(t, err)
		must(t, response.Body.Close())
		return response.StatusCode, response.Header
	}
	for n, other := range map[*ferrytest.Node]string{active: standby.URL(), standby: active.URL()} {
		for origin, admitted := range map[string]bool{
			other: true, strings.Replace(other, "127.0.0.1", "localhost", 1): true,
			strings.Replace(other, "https", "http", 1): false, "https://127.0.0.1:1": false, "null": false,
		} {
			status, header := get(n, "/v1/instances", "", origin)
			if (status == http.StatusOK) != admitted || (header.Get("Access-Control-Allow-Origin") == origin) != admitted {
				t.Errorf("a page from %s gets %d, %v", origin, status, header)
			}
		}
		if status, _ := get(n, "/v1/replication", "", other); status != http.StatusForbidden {
			t.Errorf("another instance's page gets %d for another route", status)
		}
		for host, told := range map[string]bool{"": true, "unknown.example": false} {
			_, header := get(n, "/", host, "")
			if policy := header.Get("Content-Security-Policy"); strings.Contains(policy, other+"/v1/instances") != told {
				t.Errorf("for the host %q the policy is %s", host, policy)
			}
		}
	}
}
