package reconcile

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/broker/internal/pubsub/pubsubtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/client"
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
	config  Config
	applied *Reconciler
	writes  atomic.Int64
	stop    func()
}

func newNode(t *testing.T, fs *fakefs.FS) *node {
	n := &node{t: t, fs: fs, dir: t.TempDir(), stop: func() {}}
	fs.SetHook(func(kind fakefs.Kind, _ string) error {
		if kind == fakefs.Sync {
			n.writes.Add(1)
		}
		return nil
	})
	return n
}

func (n *node) start(hcl string, script ...string) {
	n.t.Helper()
	n.apply(n.open(hcl, script...))
}

func (n *node) apply(c Config) {
	n.t.Helper()
	n.config = c
	n.config.Auth.SetPolicy(c.File.Policy)
	n.applied = n.run(Apply, c)
}

func (n *node) run(planOrApply func(Config) (*Reconciler, error), c Config) (r *Reconciler) {
	n.t.Helper()
	qmgrtest.Must(n.t, n.admin.Exclusively(hclog.NewNullLogger(), func(series *admin.Service) (err error) {
		c.Admin = series
		r, err = planOrApply(c)
		return err
	}))
	return r
}

// reload applies a file to the running queue manager, and checks that against its plan. It returns the steps, a line each.
func (n *node) reload(force bool, hcl string, script ...string) (steps []string) {
	n.t.Helper()
	c := n.config
	c.File, c.Force, c.AtStart = n.read(hcl, script...), force, false
	state := append(n.state(), n.records()...)
	var plan *Reconciler
	// A cluster, or the end of a subscription, may still write in the background. So one plan has to pass without a write.
	for deadline := time.Now().Add(time.Minute); ; {
		writes := n.writes.Load()
		plan = n.run(Plan, c)
		n.compare("state after the plan", append(n.state(), n.records()...), state)
		if n.writes.Load() == writes {
			break
		} else if time.Now().After(deadline) {
			n.t.Fatal("every plan writes to the journal")
		}
	}
	foreseen := slices.Concat(plan.DriftBesideSteps(), plan.Unknown())
	n.apply(c)
	if !reflect.DeepEqual(plan.Steps, n.applied.Steps) {
		n.compare("plan", detailed(plan.Steps), detailed(n.applied.Steps))
	}
	n.compare("plan's drift and unknown objects", foreseen, slices.Concat(n.applied.DriftBesideSteps(), n.applied.Unknown()))
	for _, step := range n.applied.Steps {
		steps = append(steps, step.String())
	}
	return steps
}

// records has a line for each table of the journal that a reload changes.
func (n *node) records() (lines []string) {
	for _, name := range []table.Name{
		table.AppliedObjects, table.AppliedRecords, table.AppliedCommands, table.ScriptedObjects,
		table.AuthorityRecords, table.ChannelAuthRecords, table.Subscriptions,
	} {
		all, err := table.Open[json.RawMessage](n.Tables(), name).All()
		qmgrtest.Must(n.t, err)
		lines = append(lines, fmt.Sprintf("%s", all))
	}
	return lines
}

func detailed(steps []client.Step) (lines []string) {
	for _, step := range steps {
		lines = append(lines, fmt.Sprint(step, step.At, step.Changes, step.Note))
	}
	return lines
}

func (n *node) read(hcl string, script ...string) *config.File {
	n.t.Helper()
	file, err := new(config.File).ReadCandidate(client.Configuration{
		Sources: map[string]string{"node.hcl": hcl + "\nmqsc = [\"s.mqsc\"]\n"}, Files: map[string]string{"s.mqsc": strings.Join(script, "\n")},
	}, nil)
	qmgrtest.Must(n.t, err)
	return file.File
}

func (n *node) open(hcl string, script ...string) Config {
	n.t.Helper()
	n.stop()
	file := n.read(hcl, script...)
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
	authority := pubsubtest.Authority(n.t, topics)
	n.admin = admin.New(admin.Config{QMgr: rig.Manager, Channels: channels, Clusters: clusters, Topics: topics, Connections: new(session.Connections), Auth: authority, Logger: logger})
	return Config{File: file, QMgr: rig.Manager, Channels: channels, Clusters: clusters, Topics: topics.Engine, Auth: authority, AtStart: true}
}

// operator runs commands as a person would.
func (n *node) operator(commands ...string) {
	n.t.Helper()
	for _, command := range commands {
		qmgrtest.Must(n.t, n.applied.commands.RunText(auth.With(n.t.Context(), auth.System), command, 1).Err())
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
	for _, record := range n.config.Auth.Records() {
		lines = append(lines, record.Command())
	}
	for _, rule := range n.config.Auth.Rules() {
		lines = append(lines, rule.Command())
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
	if got, want := strings.Join(gotLines, "\n"), strings.Join(wantLines, "\n"); got != want {
		n.t.Fatalf("the %s is\n%s\nwant\n%s", what, got, want)
	}
}
