// Package pubsubtest gives the tests of other parts a queue manager's publish/subscribe.
package pubsubtest

import (
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
)

// Open returns a federation that has not been started, and so tells no other queue manager anything.
func Open(t testing.TB, clusters *cluster.Manager) *federation.Federation {
	engine, err := pubsub.Open(clusters.QMgr, hclog.NewNullLogger())
	qmgrtest.Must(t, err)
	t.Cleanup(engine.Close)
	f, err := federation.Open(federation.Config{QMgr: clusters.QMgr, Engine: engine, Clusters: clusters, Logger: hclog.NewNullLogger()})
	qmgrtest.Must(t, err)
	return f
}

// Authority returns an authority without users for the federation's queue manager.
func Authority(t testing.TB, f *federation.Federation) *auth.Authority {
	a, err := auth.Open(auth.Config{QMgr: f.QMgr, Topics: f.Engine, Logger: hclog.NewNullLogger()})
	qmgrtest.Must(t, err)
	return a
}
