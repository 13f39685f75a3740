package broker

import (
	"net"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/program/launch"
)

// settings are fixed for the life of the process: the Config with its defaults, and the parts of the file that only a
// start reads. The file itself, which a reload replaces, is held by configFile alone.
type settings struct {
	Config

	allowedHosts       []string
	replication        *replication.Settings // Nil unless it is replicated.
	seeds              map[string][]string   // By cluster.
	clusterKeys        map[string][]byte     // By cluster.
	allowedPrograms    launch.AllowList
	databases          []xa.Database
	triggerMonitors    []string // Their initiation queues.
	deadLetterHandlers []config.DeadLetterHandler
}

// settings takes the address that was bound for other queue managers.
func (c Config) settings(bound *net.TCPAddr) settings {
	file := c.file
	c.Advertise = c.advertised(bound)
	s := settings{
		Config: c, allowedHosts: c.allowedHosts(), replication: file.Replication,
		allowedPrograms: file.Allowed, databases: file.Databases, triggerMonitors: file.TriggerMonitors, deadLetterHandlers: file.DeadLetterHandlers,
	}
	s.seeds, s.clusterKeys = seedsAndKeysOf(file)
	s.file = nil
	return s
}

// fixedSettings gives, by their names in the file, the settings that only a start reads. The values are only compared.
func fixedSettings(f *config.File) map[string]any {
	seeds, keys := seedsAndKeysOf(f)
	fixed := map[string]any{
		"name": f.Name, "data": f.DataDir, "listen": f.Listen, "advertise": f.Advertise, "http_hosts": f.HTTPHosts,
		"insecure": f.Insecure, "remote_admin": f.NoRemoteAdmin, "trace_history": f.TraceHistory, "repository": f.Repository, "tls": f.TLS != nil,
		"a cluster's seeds": seeds, "a cluster's key": keys, "allow_program": f.Allowed.Commands, "allow_output": f.Allowed.Outputs,
		"database": f.Databases, "trigger_monitor": f.TriggerMonitors, "dead_letter_handler": f.DeadLetterHandlers, "replication": f.Replication,
	}
	for _, d := range frontDoors() {
		fixed[d.setting] = d.inFile(f)
	}
	return fixed
}

func seedsAndKeysOf(file *config.File) (seeds map[string][]string, keys map[string][]byte) {
	seeds, keys = make(map[string][]string), make(map[string][]byte)
	for _, cluster := range file.Clusters {
		if cluster.Seeds != nil {
			seeds[cluster.Name] = cluster.Seeds
		}
		if cluster.Key != nil {
			keys[cluster.Name] = cluster.Key
		}
	}
	return seeds, keys
}
