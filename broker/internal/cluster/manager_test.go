package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/repository"
)

// rig is a lone member on a queue manager in memory.
type rig struct {
	*qmgrtest.Rig
	manager *Manager
}

func newRig(t *testing.T, definitions ...string) rig {
	t.Parallel()
	qm := qmgrtest.New(t, "QM", definitions...)
	mux, err := portmux.Listen("127.0.0.1:0", hclog.NewNullLogger())
	qmgrtest.Must(t, err)
	mux.SetDialer(func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("the test has no network")
	})
	channels, err := channel.Open(channel.Config{QMgr: qm.Manager, Mux: mux})
	qmgrtest.Must(t, err)
	m, err := Open(Config{QMgr: qm.Manager, Channels: channels, Site: Site{Mux: mux, Dir: t.TempDir()}})
	qmgrtest.Must(t, err)
	t.Cleanup(func() {
		channels.Close()
		qmgrtest.Must(t, errors.Join(m.Close(), mux.Close()))
	})
	return rig{qm, m}
}

func (r rig) wantClusters(want string) {
	r.TB.Helper()
	if got := strings.Join(r.manager.Names(), " "); got != want {
		r.TB.Errorf("the declared clusters are %q, want %q", got, want)
	}
}

// declared describes what the definitions declare in cluster C.
func (r rig) declared(site Site) string {
	r.manager.declaring.Lock()
	defer r.manager.declaring.Unlock()
	d := r.manager.clusters.find("C").declaration(site, suspension{}, "")
	var parts []string
	if d.Full {
		parts = append(parts, "full")
	}
	for _, o := range d.Objects {
		text := fmt.Sprintf("%s %s", o.Kind, o.Name)
		if o.Follows {
			text += " follows"
		}
		if o.Offered {
			text += " offered"
		}
		parts = append(parts, text)
	}
	for _, receiver := range d.Receivers {
		parts = append(parts, fmt.Sprintf("receiver %s %v", receiver.Channel, receiver.Addresses))
	}
	for _, seed := range d.Seeds {
		parts = append(parts, fmt.Sprintf("seed %s%v", seed.Channel, seed.Addresses))
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}

func TestWhatDefinitionsDeclare(t *testing.T) {
	site := Site{Advertise: "127.0.0.1:1414", Seeds: map[string][]string{"C": {"127.0.0.1:2"}}}
	for want, definitions := range map[string][]string{
		"QLOCAL A":              {"QLOCAL A CLUSTER=C", "QLOCAL B CLUSTER=D", "QLOCAL PRIVATE"},
		"QLOCAL MOVED":          {"QLOCAL GONE CLUSTER=C", "QLOCAL MOVED CLUSTER=D", "QLOCAL GONE CLUSTER=D", "QLOCAL MOVED CLUSTER=C"},
		"QALIAS LISTED":         {"NAMELIST L NAMES=D", "QALIAS LISTED CLUSNL=L", "NAMELIST L NAMES=C"},
		"QMGR OTHER, QREMOTE R": {"QREMOTE R RNAME=Q RQMNAME=X CLUSTER=C", "QREMOTE OTHER RQMNAME=X CLUSTER=C"},
		"QALIAS A offered, QLOCAL B follows offered, QREMOTE R": {
			"QALIAS A CLUSTER=C DEFBIND=NOTFIXED", "QLOCAL B CLUSTER=C DEFBIND=NOTFIXED", "QREMOTE R RNAME=Q CLUSTER=C DEFBIND=NOTFIXED",
		},
		"QLOCAL A follows, QLOCAL B offered":                  {"QLOCAL A CLUSTER=C CLWLCONS=true", "QLOCAL B CLUSTER=C CLWLGET=YES"},
		"QLOCAL A offered, QLOCAL B follows":                  {"QLOCAL A CLUSTER=C DEFBIND=NOTFIXED CLWLCONS=false", "QLOCAL B CLUSTER=C DEFBIND=NOTFIXED CLWLGET=NO"},
		"NOTE +NOTE, full":                                    {"QMGR QM REPOS=C"},
		"seed TO.X[127.0.0.1:1]":                              {"CLUSSDR TO.X CLUSTER=C CONNAME=127.0.0.1(1)"},
		"receiver TO.QM [127.0.0.1:1414], seed [127.0.0.1:2]": {"CLUSRCVR TO.QM CLUSTER=C"},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			r.Set(definitions...)
			if got := r.declared(site); got != want {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestABatchIsDeclaredAtItsEnd(t *testing.T) {
	r := newRig(t)
	failure := errors.New("the batch fails")
	err := r.manager.Batch(func() error {
		r.Set("QLOCAL A CLUSTER=C")
		r.wantClusters("")
		return failure
	})
	r.wantClusters("C")
	if !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}

func TestAScriptInhibitsPutsAtOnce(t *testing.T) {
	r := newRig(t, "QLOCAL A CLUSTER=C", "CLUSRCVR TO.QM CLUSTER=C CONNAME=127.0.0.1(1)")
	r.manager.Postpone()
	r.Set("QLOCAL A CLUSTER=C PUT=DISABLED")
	own := r.manager.clusters.find("C").repository.Objects()
	if !slices.ContainsFunc(own, func(i repository.Instance) bool { return i.Name == "A" && i.PutInhibited }) {
		t.Errorf("the member declares %+v", own)
	}
}

func TestALeaveDoesNotDeclareHalfOfAnotherBatch(t *testing.T) {
	r := newRig(t, "QLOCAL A CLUSTER=OLD")
	var leaveErr error
	left := make(chan struct{})
	qmgrtest.Must(t, r.manager.Batch(func() error {
		r.Set("QLOCAL B CLUSTER=FIRST")
		go func() {
			defer close(left)
			leaveErr = r.manager.Leave(t.Context(), "OLD", nil)
		}()
		// Nothing signals that the leave is waiting for this batch, so it gets the time to do otherwise.
		select {
		case <-left:
		case <-time.After(100 * time.Millisecond):
		}
		r.wantClusters("OLD")
		r.Set("QLOCAL C CLUSTER=SECOND")
		return nil
	}))
	<-left
	qmgrtest.Must(t, leaveErr)
	r.wantClusters("FIRST SECOND")
}

func TestLeaveTakesTheClusterOutOfEveryDefinition(t *testing.T) {
	r := newRig(t, "QLOCAL A CLUSTER=C", "TOPIC T TOPICSTR=t CLUSTER=C", "NAMELIST L NAMES=C", "QLOCAL B CLUSNL=L", "QLOCAL KEPT CLUSTER=D",
		"CLUSRCVR TO.QM CLUSTER=C", "CLUSSDR TO.X CLUSTER=C CONNAME=127.0.0.1(1)")
	qmgrtest.Must(t, r.manager.Drain(canceled(t), "C"))
	qmgrtest.Must(t, r.manager.Leave(canceled(t), "C", nil))
	r.wantClusters("D")
	_, receiverStays := r.Catalog.Definition(object.Channels, "TO.QM")
	_, senderStays := r.Catalog.Definition(object.Channels, "TO.X")
	if !receiverStays || senderStays || r.manager.Draining("C") || !r.manager.HasLeft("C") {
		t.Errorf("receiver stays: %t, sender stays: %t, draining: %t, has left: %t", receiverStays, senderStays, r.manager.Draining("C"), r.manager.HasLeft("C"))
	}
	qmgrtest.Must(t, r.manager.Leave(canceled(t), "C", nil))
	if err := r.manager.Leave(canceled(t), "UNKNOWN", nil); !errors.Is(err, reason.UnknownObjectName) {
		t.Errorf("leaving an unknown cluster gives %v", err)
	}
}

// canceled keeps a command from waiting for the full repository that the rig does not have.
func canceled(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}
