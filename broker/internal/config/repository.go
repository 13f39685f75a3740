package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/ferrymq/ferry/internal/mq/object"
)

const day = 24 * time.Hour

// settingNames respells the fields of repository.Settings as the file has them.
var settingNames = strings.NewReplacer(
	"CacheRefresh", "cache_refresh", "CacheExpiry", "cache_expiry", "Republish", "republish", "MemberExpiry", "member_expiry",
	"ElectionTimeout", "election_timeout", "ProbeInterval", "probe_interval", "RetryInterval", "retry_interval", "RequestTimeout", "request_timeout",
)

// readRepository checks the settings here, where a fault has a place and nothing has changed yet.
func (r *reader) readRepository(block *hclsyntax.Block) {
	s, faults := &r.file.Repository, len(r.faults)
	r.readSettings("the repository block", block.Body, map[string]setter{
		"cache_refresh":    duration(&s.CacheRefresh),
		"cache_expiry":     duration(&s.CacheExpiry),
		"republish":        duration(&s.Republish),
		"member_expiry":    duration(&s.MemberExpiry),
		"election_timeout": duration(&s.ElectionTimeout),
		"probe_interval":   duration(&s.ProbeInterval),
		"retry_interval":   duration(&s.RetryInterval),
		"request_timeout":  duration(&s.RequestTimeout),
		"snapshot_entries": count(&s.SnapshotEntries),
	}, nil)
	if err := s.Check(); err != nil && len(r.faults) == faults {
		r.failf(placeOf(block.TypeRange), "%s", settingNames.Replace(err.Error()))
	}
}

func duration(field *time.Duration) setter {
	return func(v value) error {
		text, err := v.text()
		if err != nil {
			return err
		}
		if *field, err = parseDuration(text); err != nil || *field <= 0 {
			return fmt.Errorf(`%s takes a time above zero with its unit, such as "500ms", "2s" or "30d", not %s`, v.name, object.Quote(text))
		}
		return nil
	}
}

// parseDuration adds whole days to Go's units.
func parseDuration(text string) (time.Duration, error) {
	digits, inDays := strings.CutSuffix(text, "d")
	if !inDays {
		return time.ParseDuration(text)
	}
	days, err := strconv.ParseUint(digits, 10, 16)
	return time.Duration(days) * day, err
}

func count(field *int) setter {
	return func(v value) error {
		text, err := v.text()
		if err != nil {
			return err
		}
		if *field, err = strconv.Atoi(text); err != nil || *field < 1 {
			return fmt.Errorf("%s takes a whole number from 1 up, not %s", v.name, object.Quote(text))
		}
		return nil
	}
}
