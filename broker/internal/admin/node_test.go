package admin

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/channel/listener"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/pubsub/pubsubtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/internal/trigger/service"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// node is a whole queue manager, on a real disk and a loopback port, with its service.
type node struct {
	*Service
	qmgr *qmgr.Manager
	t    *testing.T
	name string
	dir  string
	mux  *portmux.Mux
	stop func()

	connections session.Connections
}

func newNode(t *testing.T, name string) *node {
	n := &node{t: t, name: name, dir: t.TempDir()}
	var err error
	n.mux, err = portmux.Listen("127.0.0.1:0", hclog.NewNullLogger())
	n.must(err)
	t.Cleanup(func() { n.must(n.mux.Close()) })
	n.mux.SetDialer(dialLoopback)
	n.start()
	t.Cleanup(func() { n.stop() })
	return n
}

// dialLoopback keeps the names in the scripts from being looked up.
func dialLoopback(ctx context.Context, network, address string) (net.Conn, error) {
	if !strings.HasPrefix(address, "127.0.0.1:") {
		return nil, errors.New("no such host")
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func (n *node) start() {
	manager, err := qmgr.Open(qmgr.Config{Name: n.name, Dir: n.dir})
	n.must(err)
	admitAll, err := auth.Open(auth.Config{QMgr: manager, Logger: hclog.NewNullLogger()})
	n.must(err)
	channels, err := channel.Open(channel.Config{QMgr: manager, Mux: n.mux, Auth: admitAll})
	n.must(err)
	clusters, err := cluster.Open(cluster.Config{QMgr: manager, Channels: channels, Site: cluster.Site{Mux: n.mux, Dir: n.dir}})
	n.must(err)
	topics := pubsubtest.Open(n.t, clusters)
	listeners, err := listener.Open(listener.Config{QMgr: manager, Mux: n.mux})
	n.must(err)
	n.qmgr = manager
	authority := pubsubtest.Authority(n.t, topics)
	definitions := shared.New(shared.Config{QMgr: manager, Clusters: clusters, Auth: authority, Logger: hclog.NewNullLogger(), AdvertiseTopics: topics.Views.Advertise})
	definitions.Start()
	n.Service = New(Config{
		QMgr: manager, Channels: channels, Clusters: clusters, Topics: topics, Listeners: listeners, Connections: &n.connections,
		Services: service.New(service.Config{QMgr: manager}), Shared: definitions, Auth: authority, Logger: hclog.NewNullLogger(),
	})
	n.stop = func() {
		definitions.Close()
		n.must(listeners.Close())
		channels.Close()
		n.must(errors.Join(clusters.Close(), manager.Close()))
	}
}

func asSystem(t *testing.T) context.Context { return auth.With(t.Context(), auth.System) }

func (n *node) conname() string { return object.FormatConnName(n.mux.Addr().String()) }

func (n *node) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) run(command string) mqsc.Result {
	n.t.Helper()
	result := n.RunText(asSystem(n.t), command, 1)
	n.must(result.Err())
	return result
}
