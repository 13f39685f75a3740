package reconcile

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/broker/internal/pubsub/pubsubtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// node is a queue manager that starts again with each new file. Its channels never connect.
type node struct {
	*qmgrtest.Rig
	t       *testing.T
	fs      *fakefs.FS
	dir     string
	admin   *admin.Service
	applied *Reconciler
	stop    func()
}

func newNode(t *testing.T, fs *fakefs.FS) *node {
	return &node{t: t, fs: fs, dir: t.TempDir(), stop: func() {}}
}

func (n *node) start(hcl string, script ...string) {
	n.t.Helper()
	n.apply(n.open(hcl, script...))
}

func (n *node) apply(c Config) {
	n.t.Helper()
	qmgrtest.Must(n.t, n.admin.Exclusively(c.Logger, func(series *admin.Service) (err error) {
		c.Admin = series
		n.applied, err = Run(c)
		return err
	}))
}

func (n *node) open(hcl string, script ...string) Config {
	n.t.Helper()
	n.stop()
	path := filepath.Join(n.dir, "node.hcl")
	qmgrtest.Must(n.t, os.WriteFile(path, []byte(hcl+"\nmqsc = [\"s.mqsc\"]\n"), 0o600))
	qmgrtest.Must(n.t, os.WriteFile(filepath.Join(n.dir, "s.mqsc"), []byte(strings.Join(script, "\n")), 0o600))
	file, err := config.Read(path)
	qmgrtest.Must(n.t, err)

	logger := hclog.NewNullLogger()
	rig := qmgrtest.Open(n.t, qmgrtest.Config("QM", n.fs))
	mux, err := portmux.Listen("127.0.0.1:0", logger)
	qmgrtest.Must(n.t, err)
	channels, err := channel.Open(channel.Config{QMgr: rig.Manager, Mux: mux, Ready: make(chan struct{})})
	qmgrtest.Must(n.t, err)
	clusters, err := cluster.Open(cluster.Config{QMgr: rig.Manager, Channels: channels, Site: cluster.Site{Mux: mux, Dir: n.dir}})
	qmgrtest.Must(n.t, err)
	n.Rig, n.stop = rig, sync.OnceFunc(func() {
		channels.Close()
		_, _, _ = clusters.Close(), mux.Close(), rig.Close()
	})
	n.t.Cleanup(n.stop)
	topics := pubsubtest.Open(n.t, clusters)
	n.admin = admin.New(admin.Config{QMgr: rig.Manager, Channels: channels, Clusters: clusters, Topics: topics, Connections: new(session.Connections), Auth: pubsubtest.Authority(n.t, topics), Logger: logger})
	return Config{File: file, QMgr: rig.Manager, Channels: channels, Clusters: clusters, Topics: topics.Engine, Logger: logger}
}

// operator runs commands as a person would.
func (n *node) operator(commands ...string) {
	n.t.Helper()
	for _, command := range commands {
		qmgrtest.Must(n.t, n.applied.Admin.RunText(auth.With(n.t.Context(), auth.System), command, 1).Err())
	}
}

// state lists, a line each, the objects with their attributes that are not the built-in defaults.
func (n *node) state() []string {
	var lines []string
	for _, ns := range object.Namespaces() {
		for _, def := range n.Catalog.Definitions(ns) {
			words := []string{def.String()}
			for row, v := range def.All() {
				if v != row.Default && row.Keyword != object.MaxHandles.Keyword() {
					words = append(words, row.Format(v))
				}
			}
			if started, stopped := n.applied.Channels.ControlState(def.Name()); ns == object.Channels && stopped {
				words = append(words, "stopped")
			} else if ns == object.Channels && started {
				words = append(words, "started")
			}
			if !strings.HasPrefix(def.Name(), "SYSTEM.") && (ns != object.QMgrs || len(words) > 1) {
				lines = append(lines, strings.Join(words, " "))
			}
		}
	}
	return lines
}

func (n *node) has(want ...string) {
	n.t.Helper()
	n.compare("state", n.state(), want)
}

func (n *node) drifts(want ...string) {
	n.t.Helper()
	n.compare("drift", n.applied.Drift(), want)
}

func (n *node) compare(what string, gotLines, wantLines []string) {
	n.t.Helper()
	got := strings.ReplaceAll(strings.Join(gotLines, "\n"), n.dir+string(filepath.Separator), "")
	if want := strings.Join(wantLines, "\n"); got != want {
		n.t.Fatalf("the %s is\n%s\nwant\n%s", what, got, want)
	}
}
