package broker

import (
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
)

// newShared builds the service for shared definitions. They are a form of relayed administration, so a node that refuses that
// declines them too.
func (a *activeQMgr) newShared(b *Broker) *shared.Service {
	relay := &remote.Relay{QMgr: a.qm, Channels: a.channels, Clusters: a.clusters, Mux: b.mux}
	return shared.New(shared.Config{
		QMgr: a.qm, Clusters: a.clusters, Auth: a.auth, Logger: b.logger("shared"),
		Declines: b.settings.NoSharedDefinitions || b.settings.NoRemoteAdmin,
		Forward:  relay.Forwarder(remote.Login{}), AdvertiseTopics: a.federation.Views.Advertise,
	})
}
