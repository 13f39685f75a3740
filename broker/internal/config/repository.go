package config

import (
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// settingNames turns the field names in an error from repository.Settings into the file's names.
var settingNames = strings.NewReplacer(
	"CacheRefresh", "cache_refresh", "CacheExpiry", "cache_expiry", "Republish", "republish", "MemberExpiry", "member_expiry",
	"ElectionTimeout", "election_timeout", "ProbeInterval", "probe_interval", "RetryInterval", "retry_interval", "RequestTimeout", "request_timeout",
)

// readRepository checks the settings here, where a fault can be given its line, and before anything has been changed.
func (r *reader) readRepository(block *hclsyntax.Block) {
	s, faults := &r.file.Repository, len(r.faults)
	r.readSettings("the repository block", block.Body, map[string]setter{
		"cache_refresh":    durationSetter(&s.CacheRefresh),
		"cache_expiry":     durationSetter(&s.CacheExpiry),
		"republish":        durationSetter(&s.Republish),
		"member_expiry":    durationSetter(&s.MemberExpiry),
		"election_timeout": durationSetter(&s.ElectionTimeout),
		"probe_interval":   durationSetter(&s.ProbeInterval),
		"retry_interval":   durationSetter(&s.RetryInterval),
		"request_timeout":  durationSetter(&s.RequestTimeout),
		"snapshot_entries": countSetter(&s.SnapshotEntries),
	}, nil)
	if err := s.Check(); err != nil && len(r.faults) == faults {
		r.failf(placeOf(block.TypeRange), "%s", settingNames.Replace(err.Error()))
	}
}
