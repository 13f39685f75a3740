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
	operator *client.Client // It waits so long for an answer that no command is carried out after its fault has ended.
	ruling   sync.Mutex     // Held by the fault that is changing its standing in the cluster.
	healing  sync.Mutex     // Held while one of its instances is damaged, or has a hung disk.
}

func (m *member) isReplicated() bool { return len(m.nodes) > 1 }

const (
	backouts         = "BACKOUT"
	backoutThreshold = 3
)

// served defines a queue that has consumers. All else about it, and about every channel, is as it comes.
func served(name, attributes string) string {
	return fmt.Sprintf("DEF QL(%s) BOTHRESH(%d) BOQNAME(%s) %s\n", name, backoutThreshold, backouts, attributes)
}

// layout gives the queue managers. WORK and SOLE are cluster queues, with four instances and with one. The others each have
// one producer and one consumer.
// No application's message passes FR2, so that it can be restored from a backup.
func layout() []*member {
	work, news := served("WORK", "CLUSTER(C) DEFBIND(NOTFIXED) CLWLUSEQ(ANY)"), served("NEWS", "")+"DEF SUB(NEWS) TOPICSTR('news') DEST(NEWS)\n"
	return []*member{
		{name: "FR1", role: "full", script: work},
		{name: "FR2", role: "full", script: "ALTER QMGR PSCLUS(DISABLED)"},
		{name: "FR3", role: "full", script: news + "DEF TOPIC(NEWS) TOPICSTR('news') CLUSTER(C)"},
		{name: "P1", role: "partial", script: work + served("SOLE", "CLUSTER(C) DEFBIND(NOTFIXED)")},
		{name: "P2", role: "partial", script: work + served("LINE", "")},
		{name: "GW", role: "partial", script: "DEF QR(ANY) RNAME(' ') RQMNAME(' ')\nDEF QL(TO.OUT) USAGE(XMITQ)\n" +
			"DEF QR(OUT) RNAME(' ') RQMNAME(OUT) XMITQ(TO.OUT) CLUSTER(C)\nDEF CHL(OUT.GW) CHLTYPE(RCVR)\n" +
			"DEF CHL(GW.OUT) CHLTYPE(SDR) XMITQ(TO.OUT) CONNAME('192.0.2.7')\nSTART CHL(GW.OUT)"},
		{name: "OUT", script: served("BACK", "") + "DEF QL(TO.GW) USAGE(XMITQ)\nDEF QR(WORK) RNAME(WORK) RQMNAME(ANY) XMITQ(TO.GW)\n" +
			"DEF CHL(GW.OUT) CHLTYPE(RCVR)\nDEF CHL(OUT.GW) CHLTYPE(SDR) XMITQ(TO.GW) CONNAME('192.0.2.6')\nSTART CHL(OUT.GW)"},
		// STAGE has no BOTHRESH, since its consumer backs out whenever WORK is full.
		{name: "REP", role: "partial", script: work + news + served("JOBS", "") + "DEF QL(STAGE)", nodes: make([]*node, 3)},
	}
}

// world is the cluster, its clients, and what has gone wrong.
type world struct {
	t       *testing.T
	binary  string
	members []*member
	nodes   []*node
	verdict *verdict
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
	readers              []*consumer

	removals    spans       // Of P2: from each command until the member that sends to it knows that it is back.
	promoting   sync.Mutex  // Held while there is a fourth full repository.
	demoting    sync.Mutex  // Held while there are only two.
	restored    atomic.Bool // FR2 has gone back to a backup.
	slowestFlow time.Duration
}

func (w *world) member(name string) *member {
	for _, m := range w.members {
		if m.name == name {
			return m
		}
	}
	panic(name)
}

func (w *world) clustered() (members []*member) {
	for _, m := range w.members {
		if m.role != "" {
			members = append(members, m)
		}
	}
	return members
}

func newWorld(t *testing.T, binary string) *world {
	w, dir, hub := &world{t: t, binary: binary, members: layout(), verdict: newVerdict()}, t.TempDir(), netlab.Own(t)
	w.dir, w.logs = dir, logsFor(t)
	must(t, run("mount", "-t", "tmpfs", "chaos", dir))
	t.Cleanup(func() { must(t, run("umount", "--recursive", dir)) })
	hosts := hub.Bridge(10)
	t.Cleanup(func() {
		for i := range hosts {
			hub.Must("ip link delete port%d", i)
		}
		hub.Must("ip link delete hub")
	})
	if *secured {
		w.issueCertificates(filepath.Join(dir, "tls"), hosts)
	}
	for _, m := range w.members {
		m.nodes = make([]*node, max(len(m.nodes), 1))
		var urls []string
		for i := range m.nodes {
			n := &node{Host: hosts[len(w.nodes)], name: m.name, member: m, w: w}
			if len(m.nodes) > 1 {
				n.name += string(rune('a' + i))
			}
			at := filepath.Join(dir, n.name)
			n.config, n.logPath, n.disk = at+".hcl", filepath.Join(w.logs, n.name+".log"), disk{at + ".image", at}
			m.nodes[i], w.nodes, urls = n, append(w.nodes, n), append(urls, n.url())
			must(t, cmp.Or(n.disk.format(), os.WriteFile(n.logPath, nil, 0o600), os.WriteFile(n.config, []byte(n.hcl()), 0o600), n.start()))
			t.Cleanup(func() {
				if t.Failed() {
					_ = n.end(syscall.SIGQUIT) // For the stacks in its log.
				}
				_ = n.end(syscall.SIGKILL)
			})
		}
		var err error
		m.Client, err = client.New(client.Config{URL: strings.Join(urls, ","), TLS: w.trust, Timeout: 10 * time.Second, RetryFor: time.Second})
		must(t, err)
		m.operator, err = client.New(client.Config{URL: strings.Join(urls, ","), TLS: w.trust, Timeout: patience, RetryFor: time.Second})
		must(t, err)
	}
	w.producing, w.stopProducing = context.WithCancel(w.verdict)
	w.consuming, w.stopConsuming = context.WithCancel(w.verdict)
	t.Cleanup(func() {
		w.verdict.stop()
		w.producers.Wait()
		w.consumers.Wait()
	})
	w.define()
	return w
}

func (w *world) issueCertificates(dir string, hosts []netlab.Host) {
	var addresses []string
	for _, host := range hosts {
		addresses = append(addresses, host.Address)
	}
	must(w.t, run(w.binary, "tls", "init", "--dir", dir))
	for _, m := range w.members {
		must(w.t, run(w.binary, "tls", "node", m.name, "--dir", dir, "--host", strings.Join(addresses, ","), fmt.Sprint("--full=", m.role == "full" || slices.Contains(promotable, m.name))))
	}
	trust, err := client.LoadTLS(filepath.Join(dir, "ca.pem"), "", "")
	must(w.t, err)
	w.tlsDir, w.trust = dir, trust
}

func (n *node) hcl() string {
	text := fmt.Sprintf("name = %q\ndata = %q\ninsecure = true\nlisten = \"%[3]s:1414\"\nhttp = \"%[3]s:9080\"\namqp = \"%[3]s:5672\"\n", n.member.name, n.dataDir(), n.Address)
	if n.w.trust != nil {
		text += fmt.Sprintf("tls {\n directory = %q\n}\n", n.w.tlsDir)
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

func (w *world) define() {
	founder, err := client.New(client.Config{URL: w.member("REP").nodes[0].url(), TLS: w.trust})
	must(w.t, err)
	_, err = founder.InitReplication(w.verdict, false)
	must(w.t, err)
	for _, m := range w.members {
		for command := range strings.Lines("DEF QL(" + backouts + ")\n" + m.script) {
			command = strings.TrimSpace(command)
			if command != "" {
				must(w.t, persist(w.verdict, 10*time.Second, func() error { return m.mqsc(w.verdict, command) }))
			}
		}
	}
	must(w.t, persist(w.verdict, patience, w.agreement))
	must(w.t, persist(w.verdict, patience, func() error {
		result, err := w.member("P1").MQSC(w.verdict, "DISPLAY SUB(*) SUBTYPE(PROXY)")
		if len(result.Objects) != 2 {
			return fmt.Errorf("the publisher does not know both subscribers: %v, %w", result.Text, err)
		}
		return nil
	}))
}
