package broker

import (
	"path/filepath"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/broker/internal/ops/export"
)

// overrides needs a Config that has its defaults.
func (c Config) overrides() config.Overrides {
	unlessDefault := func(value, inFile, byDefault string) string {
		if inFile == "" && value == byDefault {
			return ""
		}
		return value
	}
	return c.file.Overrides(&config.File{
		Name: c.Name, DataDir: unlessDefault(c.DataDir, c.file.DataDir, filepath.Join("ferry-data", c.Name)),
		Listen: unlessDefault(c.Listen, c.file.Listen, DefaultListen), Advertise: c.Advertise,
		HTTP: c.HTTP, AMQP: c.AMQP, AMQPAdvertise: c.AMQPAdvertise, HTTPHosts: c.HTTPHosts,
		Insecure: c.Insecure, NoRemoteAdmin: c.NoRemoteAdmin, NoSharedDefinitions: c.NoSharedDefinitions,
		TraceHistory: c.TraceHistory, LogLevel: c.LogLevel, Repository: c.Cluster,
	})
}

func (a *activeQMgr) exporter() export.Exporter {
	return export.Exporter{QMgr: a.qm, Shared: a.shared, Topics: a.topics, Auth: a.auth, Channels: a.channels, Clusters: a.clusters}
}

// dumpHCL writes the queue manager as a configuration file. It waits for a reload, so as not to show half of one.
func (b *Broker) dumpHCL(a *activeQMgr) []byte {
	b.file.mu.Lock()
	file, state := b.file.current, a.exporter().State()
	b.file.mu.Unlock()
	return file.Dump(state, b.settings.overrides).Text
}
