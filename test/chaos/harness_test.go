//go:build chaos && linux

package chaos

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/netlab"
)

// member is a queue manager.
type member struct {
	name, role, script string // The role is blank outside the cluster.
	nodes              []*node
	*client.Client
	operator       *client.Client // Its time-out is so long that no command is carried out after its fault has ended.
	membershipLock sync.Mutex     // Held by the fault that is changing its cluster membership.
	damageLock     sync.Mutex     // Held while one of its instances is damaged, or has a hung disk.
}

func (m *member) isReplicated() bool { return len(m.nodes) > 1 }

const (
	backouts         = "BACKOUT"
	backoutThreshold = 3
)

// consumedQueue defines a queue that has consumers. Its other attributes, and those of every channel, are the defaults.
func consumedQueue(name, attributes string) string {
	return fmt.Sprintf("DEF QL(%s) BOTHRESH(%d) BOQNAME(%s) %s\n", name, backoutThreshold, backouts, attributes)
}

// definePool defines the shared queue. Its instances hold so few messages that they are often full.
func definePool(hosts string, version int) string {
	return consumedQueue("POOL", fmt.Sprintf("SHARED(C) HOSTS(%s) DEFBIND(NOTFIXED) MAXDEPTH(300) DESCR('%d') REPLACE", hosts, version))
}

// hasManyConsumers reports a queue with several instances, and with consumers both on members that host it and on others.
func hasManyConsumers(queue string) bool { return queue == "WORK" || queue == "POOL" }

// layout returns the queue managers. WORK and SOLE are cluster queues, with four instances and with one, and POOL is a shared
// definition. The others each have one producer and one consumer.
// No application's message passes FR2, so that it can be restored from a backup.
func layout() []*member {
	work, news := consumedQueue("WORK", "CLUSTER(C) DEFBIND(NOTFIXED) CLWLUSEQ(ANY)"), consumedQueue("NEWS", "")+"DEF SUB(NEWS) TOPICSTR('news') DEST(NEWS)\n"
	return []*member{
		{name: "FR1", role: "full", script: work},
		{name: "FR2", role: "full", script: "ALTER QMGR PSCLUS(DISABLED)"},
		{name: "FR3", role: "full", script: news + "DEF TOPIC(NEWS) TOPICSTR('news') CLUSTER(C)"},
		{name: "P1", role: "partial", script: work + consumedQueue("SOLE", "CLUSTER(C) DEFBIND(NOTFIXED)")},
		{name: "P2", role: "partial", script: work + consumedQueue("LINE", "")},
		{name: "GW", role: "partial", script: "DEF QR(ANY) RNAME(' ') RQMNAME(' ')\nDEF QL(TO.OUT) USAGE(XMITQ)\n" +
			"DEF QR(OUT) RNAME(' ') RQMNAME(OUT) XMITQ(TO.OUT) CLUSTER(C)\nDEF CHL(OUT.GW) CHLTYPE(RCVR)\n" +
			"DEF CHL(GW.OUT) CHLTYPE(SDR) XMITQ(TO.OUT) CONNAME('192.0.2.7')\nSTART CHL(GW.OUT)"},
		{name: "OUT", script: consumedQueue("BACK", "") + "DEF QL(TO.GW) USAGE(XMITQ)\nDEF QR(WORK) RNAME(WORK) RQMNAME(ANY) XMITQ(TO.GW)\n" +
			"DEF CHL(GW.OUT) CHLTYPE(RCVR)\nDEF CHL(OUT.GW) CHLTYPE(SDR) XMITQ(TO.GW) CONNAME('192.0.2.6')\nSTART CHL(OUT.GW)"},
		// STAGE has no BOTHRESH, since its consumer backs out whenever WORK is full.
		{name: "REP", role: "partial", script: work + news + consumedQueue("JOBS", "") + "DEF QL(STAGE)", nodes: make([]*node, 3)},
	}
}

// harness holds the cluster, its clients, and the findings of one run.
type harness struct {
	t       *testing.T
	binary  string
	members []*member
	nodes   []*node
	checker *checker
	history history
	dir     string // For configurations, disk images and backups.
	logs    string
	tlsDir  string
	trust   *tls.Config // Nil without TLS.

	flows                []*flow
	producing, consuming context.Context
	stopProducing        context.CancelFunc
	stopConsuming        context.CancelFunc
	producers, consumers sync.WaitGroup
	queueConsumers       []*consumer

	removals      spans       // Each lasts from a FORCEREMOVE of P2 until the member that sends to P2 knows that it is back.
	promotionLock sync.Mutex  // Held while there is a fourth full repository.
	demotionLock  sync.Mutex  // Held while there are only two.
	restored      atomic.Bool // FR2 has gone back to a backup.
	slowestFlow   time.Duration
}

func (h *harness) member(name string) *member {
	for _, m := range h.members {
		if m.name == name {
			return m
		}
	}
	panic(name)
}

func (h *harness) clustered() (members []*member) {
	for _, m := range h.members {
		if m.role != "" {
			members = append(members, m)
		}
	}
	return members
}

func newHarness(t *testing.T, binary string) *harness {
	h, dir, hub := &harness{t: t, binary: binary, members: layout(), checker: newChecker()}, t.TempDir(), netlab.Own(t)
	h.dir, h.logs = dir, logsFor(t)
	must(t, run("mount", "-t", "tmpfs", "chaos", dir))
	t.Cleanup(func() { must(t, run("umount", "--recursive", dir)) })
	hosts := hub.Bridge(10)
	t.Cleanup(func() {
		for i := range hosts {
			hub.Must("ip link delete port%d", i)
		}
		hub.Must("ip link delete hub")
	})
	if *useTLS {
		h.issueCertificates(filepath.Join(dir, "tls"), hosts)
	}
	for _, m := range h.members {
		m.nodes = make([]*node, max(len(m.nodes), 1))
		var urls []string
		for i := range m.nodes {
			n := &node{Host: hosts[len(h.nodes)], name: m.name, member: m, harness: h}
			if len(m.nodes) > 1 {
				n.name += string(rune('a' + i))
			}
			at := filepath.Join(dir, n.name)
			n.config, n.logPath, n.disk = at+".hcl", filepath.Join(h.logs, n.name+".log"), disk{at + ".image", at}
			m.nodes[i], h.nodes, urls = n, append(h.nodes, n), append(urls, n.url())
			must(t, cmp.Or(n.disk.format(), os.WriteFile(n.logPath, nil, 0o600), os.WriteFile(n.config, []byte(n.hcl()), 0o600), n.start()))
			t.Cleanup(func() {
				if t.Failed() {
					_ = n.end(syscall.SIGQUIT) // For the stacks in its log.
				}
				_ = n.end(syscall.SIGKILL)
			})
		}
		var err error
		m.Client, err = client.New(client.Config{URL: strings.Join(urls, ","), TLS: h.trust, Timeout: 10 * time.Second, RetryFor: time.Second})
		must(t, err)
		m.operator, err = client.New(client.Config{URL: strings.Join(urls, ","), TLS: h.trust, Timeout: waitLimit, RetryFor: time.Second})
		must(t, err)
	}
	h.producing, h.stopProducing = context.WithCancel(h.checker)
	h.consuming, h.stopConsuming = context.WithCancel(h.checker)
	t.Cleanup(func() {
		h.checker.stop()
		h.producers.Wait()
		h.consumers.Wait()
	})
	h.define()
	return h
}

func (h *harness) issueCertificates(dir string, hosts []netlab.Host) {
	var addresses []string
	for _, host := range hosts {
		addresses = append(addresses, host.Address)
	}
	must(h.t, run(h.binary, "tls", "init", "--dir", dir))
	for _, m := range h.members {
		must(h.t, run(h.binary, "tls", "node", m.name, "--dir", dir, "--host", strings.Join(addresses, ","), fmt.Sprint("--full=", m.role == "full" || slices.Contains(promotable, m.name))))
	}
	trust, err := client.LoadTLS(filepath.Join(dir, "ca.pem"), "", "")
	must(h.t, err)
	h.tlsDir, h.trust = dir, trust
}

func (n *node) hcl() string {
	text := fmt.Sprintf("name = %q\ndata = %q\ninsecure = true\nlisten = \"%[3]s:1414\"\nhttp = \"%[3]s:9080\"\namqp = \"%[3]s:5672\"\n", n.member.name, n.dataDir(), n.Address)
	if n.harness.trust != nil {
		text += fmt.Sprintf("tls {\n directory = %q\n}\n", n.harness.tlsDir)
	}
	if n.member.role != "" {
		text += fmt.Sprintf("cluster \"C\" {\n role = %q\n seeds = [\"192.0.2.1:1414\", \"192.0.2.2:1414\", \"192.0.2.3:1414\"]\n}\n", n.member.role)
	}
	if n.member.isReplicated() {
		text += fmt.Sprintf("replication {\n instance = %q\n instances = { REPa = \"192.0.2.8:1414\", REPb = \"192.0.2.9:1414\", REPc = \"192.0.2.10:1414\" }\n}\n", n.name)
	}
	return text
}

func (m *member) mqsc(ctx context.Context, command string) error {
	result, err := m.operator.MQSC(ctx, command)
	if err == nil && result.Reason != 0 {
		return fmt.Errorf("%s on %s: %s", command, m.name, result.Text)
	}
	return err
}

func (h *harness) define() {
	founder, err := client.New(client.Config{URL: h.member("REP").nodes[0].url(), TLS: h.trust})
	must(h.t, err)
	_, err = founder.InitReplication(h.checker, false)
	must(h.t, err)
	for _, m := range h.members {
		for command := range strings.Lines("DEF QL(" + backouts + ")\n" + m.script) {
			command = strings.TrimSpace(command)
			if command != "" {
				must(h.t, retry(h.checker, 10*time.Second, func() error { return m.mqsc(h.checker, command) }))
			}
		}
	}
	must(h.t, retry(h.checker, waitLimit, func() error { return h.member("GW").mqsc(h.checker, definePool("P*", 0)) }))
	must(h.t, retry(h.checker, waitLimit, h.checkAgreement))
	must(h.t, retry(h.checker, waitLimit, func() error {
		result, err := h.member("P1").MQSC(h.checker, "DISPLAY SUB(*) SUBTYPE(PROXY)")
		if len(result.Objects) != 2 {
			return fmt.Errorf("the publisher does not know both subscribers: %v, %w", result.Text, err)
		}
		return nil
	}))
}
