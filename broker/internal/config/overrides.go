package config

import (
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// Overrides are the settings with which a node runs, and which its file does not give: those of flags, or of a Go program.
type Overrides struct{ node, repository []*written }

// Overrides takes, as the fields of a File, the settings with which the node runs. What is a default is zero there.
func (f *File) Overrides(running *File) Overrides {
	var o Overrides
	given := f.nodeSettings()
	for i, w := range running.nodeSettings() {
		if w.source != given[i].source {
			o.node = append(o.node, w)
		}
	}
	if running.Repository != f.Repository {
		o.repository = append([]*written{}, running.repositorySettings()...)
	}
	return o
}

func literalSetting(name, source string) *written {
	return &written{name: name, writtenExpression: writtenExpression{source: source}}
}

// nodeSettings writes the settings that can be overridden. One that is left out is null.
func (f *File) nodeSettings() []*written {
	text := func(name, value string) *written {
		if value == "" {
			return literalSetting(name, "null")
		}
		return literalSetting(name, quote(value))
	}
	dataDir, level := f.DataDir, ""
	if absolute, err := filepath.Abs(dataDir); dataDir != "" && err == nil {
		dataDir = absolute
	}
	if f.LogLevel != 0 {
		level = f.LogLevel.String()
	}
	history := "null"
	if f.TraceHistory != 0 {
		history = strconv.Itoa(max(f.TraceHistory, 0))
	}
	return []*written{
		text("name", f.Name), text("data", dataDir), text("listen", f.Listen), text("advertise", f.Advertise), text("http", f.HTTP),
		text("amqp", f.AMQP), text("amqp_advertise", f.AMQPAdvertise), literalSetting("http_hosts", quoteList(f.HTTPHosts)),
		literalSetting("insecure", strconv.FormatBool(f.Insecure)), literalSetting("remote_admin", strconv.FormatBool(!f.NoRemoteAdmin)),
		literalSetting("shared_definitions", strconv.FormatBool(!f.NoSharedDefinitions)), literalSetting("trace_history", history), text("log_level", level),
	}
}

func (f *File) repositorySettings() []*written {
	s := f.Repository
	duration := func(name string, d time.Duration) *written { return literalSetting(name, quote(d.String())) }
	return slices.DeleteFunc([]*written{
		duration("cache_refresh", s.CacheRefresh), duration("cache_expiry", s.CacheExpiry), duration("republish", s.Republish),
		duration("member_expiry", s.MemberExpiry), duration("election_timeout", s.ElectionTimeout), duration("probe_interval", s.ProbeInterval),
		duration("retry_interval", s.RetryInterval), duration("request_timeout", s.RequestTimeout),
		literalSetting("snapshot_entries", strconv.Itoa(s.SnapshotEntries)),
	}, func(w *written) bool { return w.source == `"0s"` || w.source == "0" })
}
