//go:build scale

package broker

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

var (
	members = flag.Int("members", 250, "the members of the cluster: at least 30")
	changes = flag.Int("changes", 100, "the changes to time")
	idling  = flag.Duration("idle", 0, "how long to watch the idle cluster: whole rounds of gossip's exchange of state, which take 60 probes among 250")
	probe   = flag.String("probe", "5s", "the probe_interval. At the default of 1s, the gossip of 250 starting members needs more than two cores.")
)

const (
	queuesEach = 50 // One of them, ALL, is on every member, and each of the others on ten.
	copies     = 10
	changing   = 5  // The queues that change, from Q1.0 on.
	bystanders = 10 // The last members, which never use those.
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

// scale is real processes, and one more member inside the test, whose routing can be timed.
type scale struct {
	*testing.B
	nodes   []*ferrytest.Node
	clients map[*ferrytest.Node]*client.Client
	inside  *Broker
}

// BenchmarkScale counts loopback's bytes, so it needs a network namespace to itself: see `make bench-scale`.
func BenchmarkScale(b *testing.B) {
	began := time.Now()
	// If ALL followed consumers, each member that uses it would call every other, which is more than one machine can do.
	hcl := fmt.Sprintf("queue \"ALL\" {\n cluster = \"C\"\n default_bind = \"NOTFIXED\"\n cluster_follow_consumers = false\n}\nrepository { probe_interval = %q }", *probe)
	s := &scale{B: b, nodes: ferrytest.StartCluster(b, *members, 3, hcl)}
	s.clients = map[*ferrytest.Node]*client.Client{}
	for _, n := range s.nodes {
		s.clients[n] = n.Client()
	}
	s.join()
	s.say("the cluster has formed", time.Since(began).Round(time.Second), "with", s.processorTime(), "of processor time, and", ferrytest.DirectoryConnections(s.nodes...), "connection ends")
	s.measureIdle(*members)

	// The namelist comes last, so that each member publishes once.
	s.onEach(s.nodes, func(i int, c *client.Client) {
		for q := range queuesEach - 1 {
			s.run(c, fmt.Sprintf("DEFINE QLOCAL(Q%d.%d) CLUSNL(N) DEFBIND(NOTFIXED)", i/copies, q))
		}
		s.run(c, "DEFINE NAMELIST(N) NAMES(C)")
	})
	testwait.Until(b, func() error {
		if all, _ := s.nodes[0].Client().ClusterQueues(b.Context(), "C"); len(all) != *members*queuesEach {
			return fmt.Errorf("%d instances are published", len(all))
		}
		return nil
	})
	s.measureIdle(*members * queuesEach)

	var queues []string
	for q := range changing {
		queues = append(queues, fmt.Sprintf("Q1.%d", q))
	}
	s.measureChanges(*changes, copies, queues...)
	s.measureChanges(max(*changes/5, 1), *members, "ALL")
	s.measureRoute("Q1.0", copies)
	s.measureRoute("ALL", *members)
	s.measureKills()
	s.say("resident memory of a full and a partial repository", s.memory(s.nodes[0]), s.memory(s.nodes[*members-1]))
}

func (s *scale) say(what string, figures ...any) {
	fmt.Println(append([]any{what + ":"}, figures...)...)
}

func (s *scale) must(err error) {
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scale) join() {
	var err error
	s.inside, err = Start(Config{Name: "INSIDE", DataDir: s.TempDir(), Listen: "127.0.0.1:0", HTTP: "127.0.0.1:0"})
	s.must(err)
	s.Cleanup(func() { s.must(s.inside.Close()) })
	c, err := client.New(client.Config{URL: s.inside.HTTPAddr()})
	s.must(err)
	s.run(c, "DEFINE CHANNEL(C.INSIDE) CHLTYPE(CLUSRCVR) CLUSTER(C)")
	s.run(c, "DEFINE CHANNEL(C.QM1) CHLTYPE(CLUSSDR) CLUSTER(C) CONNAME('"+s.nodes[0].ConnName()+"')")
	s.use(c, "ALL")
}

func (s *scale) onEach(nodes []*ferrytest.Node, do func(i int, c *client.Client)) {
	var all sync.WaitGroup
	turns := make(chan struct{}, 4)
	for i, n := range nodes {
		turns <- struct{}{}
		all.Go(func() {
			defer func() { <-turns }()
			do(i, s.clients[n])
		})
	}
	all.Wait()
}

func (s *scale) run(c *client.Client, command string) {
	if result, err := c.MQSC(s.Context(), command); err != nil || result.Reason != 0 {
		s.Error(command, result, err)
	}
}

func (s *scale) use(c *client.Client, queue string) {
	testwait.Until(s, func() error {
		explained, err := c.Route(s.Context(), queue, client.RouteOptions{})
		if err == nil && !explained.Arrives {
			err = fmt.Errorf("%+v", explained)
		}
		return err
	})
}

func (s *scale) figureIn(path, pattern string) int {
	text, err := os.ReadFile(path)
	s.must(err)
	figure, err := strconv.Atoi(regexp.MustCompile(pattern).FindStringSubmatch(string(text))[1])
	s.must(err)
	return figure
}

func (s *scale) loopbackBytes() int { return s.figureIn("/proc/net/dev", `lo: *(\d+)`) }

func (s *scale) memory(n *ferrytest.Node) string {
	return fmt.Sprint(s.figureIn(fmt.Sprintf("/proc/%d/status", n.PID()), `VmRSS:\s*(\d+)`)>>10, " MiB")
}

// processorTime returns what all the members have used.
func (s *scale) processorTime() (total time.Duration) {
	const tick = 10 * time.Millisecond
	for _, n := range s.nodes {
		path := fmt.Sprintf("/proc/%d/stat", n.PID())
		total += time.Duration(s.figureIn(path, `\)(?: \S+){11} (\d+)`)+s.figureIn(path, `\)(?: \S+){12} (\d+)`)) * tick
	}
	return total
}

// measureIdle first lets gossip finish spreading the last changes.
func (s *scale) measureIdle(instances int) {
	if *idling < time.Second {
		return
	}
	time.Sleep(*idling / 4)
	bytes, used := s.loopbackBytes(), s.processorTime()
	time.Sleep(*idling)
	shares := *members * int(idling.Seconds())
	s.say(fmt.Sprintf("each second, with %d instances, an idle member", instances),
		"sends", (s.loopbackBytes()-bytes)/shares, "bytes, and uses the processor for", (s.processorTime()-used)/time.Duration(shares))
}

func (s *scale) measureRoute(queue string, instances int) {
	const rounds = 2_000_000
	request := route.Request{Address: route.Address{Queue: queue}}
	_, err := s.inside.active.Load().qm.Resolve(s.Context(), request)
	s.must(err)
	ctx, bytes, began := s.Context(), s.loopbackBytes(), time.Now()
	for range rounds {
		if _, err := s.inside.active.Load().qm.Resolve(ctx, request); err != nil {
			s.Fatal(err)
		}
	}
	s.say(fmt.Sprintf("a cached route among %d instances", instances), time.Since(began)/rounds,
		fmt.Sprintf("(the whole cluster sent %.2f bytes for each)", float64(s.loopbackBytes()-bytes)/rounds))
}

// awaitRest waits until the members have finished the work of the set-up, which is when they leave a core free.
func (s *scale) awaitRest() {
	for range 30 {
		used := s.processorTime()
		time.Sleep(2 * time.Second)
		if used = s.processorTime() - used; used < 2*time.Second {
			s.say("at rest, the cluster uses the processor each second for", used/2)
			return
		}
	}
	s.say("the cluster has not come to rest")
}

// measureChanges alters queues that all members but the bystanders have used. The command returns once their caches have
// acknowledged the change. Each of them is then asked for it, which takes longer than the change does.
func (s *scale) measureChanges(count, instances int, queues ...string) {
	interested, others := s.nodes[:*members-bystanders], s.nodes[*members-bystanders:]
	s.onEach(interested, func(_ int, c *client.Client) {
		for _, queue := range queues {
			s.use(c, queue)
		}
	})
	s.awaitRest()
	var found, commands []time.Duration
	var late atomic.Int64
	connections := ferrytest.DirectoryConnections(others...)
	for i := range count {
		queue, mark := queues[i%len(queues)], fmt.Sprint("change", i)
		began := time.Now()
		s.run(s.clients[s.nodes[copies+i%copies]], fmt.Sprintf("ALTER QLOCAL(%s) DESCR('%s')", queue, mark))
		commands = append(commands, time.Since(began))
		s.onEach(interested, func(_ int, c *client.Client) {
			if s.checkMark(c, queue, mark) != nil {
				late.Add(1)
				testwait.Until(s, func() error { return s.checkMark(c, queue, mark) })
			}
		})
		found = append(found, time.Since(began))
	}
	fmt.Printf("changes to a queue with %d instances, which %d members have used\n", instances, len(interested))
	s.say("  every cache has acknowledged the change, and the command returns", spread(commands))
	s.say("  each of those members has then been asked for it, and has it", spread(found))
	s.say("  times that one did not have it when first asked", late.Load())
	s.say(fmt.Sprintf("  connections to or from the %d other members", len(others)), ferrytest.DirectoryConnections(others...)-connections)
}

func (s *scale) checkMark(c *client.Client, queue, mark string) error {
	result, err := c.MQSC(s.Context(), fmt.Sprintf("DISPLAY QCLUSTER(%s) WHERE(DESCR EQ '%s')", queue, mark))
	if err == nil && result.Reason != 0 {
		err = errors.New(strings.Join(result.Text, " "))
	}
	return err
}

func spread(times []time.Duration) string {
	slices.Sort(times)
	at := func(percent int) time.Duration { return times[(len(times)*percent+99)/100-1].Round(time.Millisecond) }
	return fmt.Sprintf("median %v, p99 %v, most %v, of %d", at(50), at(99), at(100), len(times))
}

// measureKills puts to ALL without a pause, and times each kill until the sender's routing has dropped the member.
func (s *scale) measureKills() {
	c, err := client.New(client.Config{URL: s.inside.HTTPAddr()})
	s.must(err)
	round := func() {
		_, err := c.Put(s.Context(), "ALL", client.PutOptions{}, make([]client.Message, *members)...)
		s.must(err)
	}
	round()
	var avoided []time.Duration
	for _, victim := range s.nodes[*members-copies-1 : *members-1] {
		began := time.Now()
		victim.Kill()
		testwait.Until(s, func() error {
			round()
			explanation := new(route.Explanation)
			_, err := s.inside.active.Load().qm.Resolve(s.Context(), route.Request{Address: route.Address{Queue: "ALL"}, Explain: explanation})
			if !slices.ContainsFunc(explanation.Verdicts, func(v route.Verdict) bool { return v.QMgr == victim.Name && v.RemovedBy == route.ByHealth }) {
				return fmt.Errorf("%s is still used: %w", victim.Name, err)
			}
			return nil
		})
		avoided = append(avoided, time.Since(began))
	}
	s.say("traffic avoids a killed member", spread(avoided))
}
