package admin

import (
	"context"
	"fmt"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/repository"
)

// recorder notes the calls whose options matter only in states that a transcript cannot set up, such as a batch in doubt.
type recorder struct {
	Channels
	Clusters
	last string
}

func (r *recorder) note(format string, args ...any) error {
	r.last = fmt.Sprintf(format, args...)
	return nil
}

func (r *recorder) Resolve(name string, commit bool) error {
	return r.note("resolve %s commit=%t", name, commit)
}

func (r *recorder) Stop(_ context.Context, name string, o channel.StopOptions) error {
	return r.note("stop %s force=%t inactive=%t", name, o.Force, o.Inactive)
}

func (r *recorder) Ping(_ context.Context, name string, length int) error {
	return r.note("ping %s %d", name, length)
}

func (r *recorder) Reset(name string, sequence int) error {
	return r.note("reset %s %d", name, sequence)
}

func (r *recorder) Suspend(_ context.Context, cluster string, force bool) error {
	return r.note("suspend %s force=%t", cluster, force)
}

func (r *recorder) ForceRemove(_ context.Context, cluster string, removal repository.Removal) error {
	return r.note("remove %s name=%s qmid=%s keep=%t", cluster, removal.Name, removal.QMID, removal.KeepObjects)
}

func TestOptionsReachChannelsAndClusters(t *testing.T) {
	for command, want := range map[string]string{
		"RESOLVE CHANNEL(C) ACTION(COMMIT)":                          "resolve C commit=true",
		"RESOLVE CHANNEL(C) ACTION(BACKOUT)":                         "resolve C commit=false",
		"PING CHANNEL(C)":                                            "ping C 16",
		"PING CHANNEL(C) DATALEN(32768)":                             "ping C 32768",
		"RESET CHANNEL(C)":                                           "reset C 1",
		"RESET CHANNEL(C) SEQNUM(70)":                                "reset C 70",
		"STOP CHANNEL(C)":                                            "stop C force=false inactive=false",
		"STOP CHANNEL(C) MODE(FORCE) STATUS(STOPPED)":                "stop C force=true inactive=false",
		"STOP CHANNEL(C) MODE(TERMINATE) STATUS(INACTIVE)":           "stop C force=true inactive=true",
		"SUSPEND QMGR CLUSTER(X)":                                    "suspend X force=false",
		"RESET CLUSTER(X) ACTION(FORCEREMOVE) QMNAME(Y)":             "remove X name=Y qmid= keep=false",
		"RESET CLUSTER(X) ACTION(FORCEREMOVE) QMID('y1') QUEUES(NO)": "remove X name= qmid=y1 keep=true",
	} {
		calls := new(recorder)
		logger := hclog.NewNullLogger()
		s := New(Config{QMgr: new(qmgr.Manager), Channels: calls, Clusters: calls, Topics: new(federation.Federation), Auth: auth.ForStandby(auth.Config{Logger: logger}), Logger: logger})
		if result := s.RunText(asSystem(t), command, 1); result.Failed() || calls.last != want {
			t.Errorf("%s: %v, %q", command, result.Err(), calls.last)
		}
	}
}

func (*recorder) EndPostponement() bool { return false }
