package config

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/internal/mq/object"
)

const minKeyLength = 16

// Cluster is the node's membership of one cluster.
type Cluster struct {
	Name string
	Full bool // It is set for a full repository.

	// receiver is the CLUSRCVR channel. It has no name unless the file gives one. Its blank CONNAME stands for the
	// advertised address.
	receiver Object
}

func (c Cluster) receiverOn(qmgr string) Object {
	o := c.receiver
	if o.Definition.Name() == "" {
		o.Definition = o.Definition.Renamed(cluster.DefaultReceiverName(c.Name, qmgr))
	}
	return o
}

func (r *reader) readCluster(block *hclsyntax.Block) {
	at := placeOf(block.LabelRanges[0])
	c := Cluster{Name: block.Labels[0], receiver: Object{Definition: object.NewChannel(object.ClusterReceiver, ""), At: at}}
	if !r.check(at, object.ValidateClusterName(c.Name)) {
		return
	}
	if i := slices.IndexFunc(r.file.Clusters, func(other Cluster) bool { return other.Name == c.Name }); i >= 0 {
		r.failf(at, "the cluster %s has a block %s already: make them one", c.Name, r.file.Clusters[i].receiver.At.seenFrom(at))
		return
	}
	imply(&c.receiver, object.Cluster, c.Name)
	own := r.clusterSettings(&c)
	if r.setAttributes(&c.receiver, r.takeSettings(block.Body, own), own) {
		r.check(at, c.receiver.Definition.Conflict())
	}
	if !c.Full && r.file.Seeds[c.Name] == nil {
		r.warn(at, "a partial repository without seeds needs a CLUSSDR channel to find the cluster "+c.Name)
	}
	r.file.Clusters = append(r.file.Clusters, c)
}

func (r *reader) clusterSettings(c *Cluster) map[string]setter {
	return map[string]setter{
		"role": func(v value) error {
			role, err := v.word("full", "partial")
			c.Full = role == "full"
			return err
		},
		"seeds": func(v value) error {
			seeds, err := parseSeeds(v)
			if seeds != nil {
				r.file.Seeds[c.Name] = seeds
			}
			return err
		},
		"key": r.secret(func(v value) error {
			text, err := v.text()
			key := []byte(strings.TrimSpace(text))
			if err == nil && len(key) < minKeyLength {
				return fmt.Errorf("the key must have at least %d characters: make one with `openssl rand -base64 32`", minKeyLength)
			}
			r.file.ClusterKeys[c.Name] = key
			return err
		}),
		"balance": func(v value) error {
			edit := shared.Edit{Kind: shared.Setting, Name: balance.SettingName, Values: slices.Compact(slices.Sorted(slices.Values(v.texts)))}
			r.file.Shared = append(r.file.Shared, shared.Block{Cluster: c.Name, Edit: edit, At: v.at.String()})
			return balance.CheckPatterns(v.texts)
		},
		"stopped": store(&c.receiver.Stopped, value.boolean),
		"channel": func(v value) error {
			name, err := v.text()
			c.receiver.Definition = c.receiver.Definition.Renamed(name)
			return cmp.Or(err, object.ValidateName(object.Channel, name))
		},
	}
}

// parseSeeds also splits at commas, so that one environment variable can hold the list.
func parseSeeds(v value) ([]string, error) {
	var seeds []string
	for text := range strings.SplitSeq(strings.Join(v.texts, ","), ",") {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		addresses, err := object.ParseConnName(object.FormatConnName(text))
		var host string
		if err == nil {
			host, _, err = net.SplitHostPort(addresses[0])
		}
		if err != nil || host == "" || net.ParseIP(host).IsUnspecified() {
			return nil, fmt.Errorf("the seed %s must be the HOST:PORT of a member, such as mq1.example.com:1414", object.Quote(text))
		}
		seeds = append(seeds, addresses[0])
	}
	slices.Sort(seeds)
	return slices.Compact(seeds), nil
}

// applyRoles turns role = "full" into the queue manager's REPOS, once every block has been read.
func (r *reader) applyRoles() {
	qmgr := &r.file.qmgr
	for _, c := range r.file.Clusters {
		repos, given := object.Repos.Of(qmgr.Definition), qmgr.gives(object.Repos.Keyword())
		switch at := c.receiver.At; {
		case c.Full && !given:
			imply(qmgr, object.Repos, c.Name)
			r.check(at, qmgr.Definition.Conflict())
		case c.Full && repos != c.Name:
			r.failf(at, "a queue manager can be a full repository of one cluster, and the file names %s already", object.Quote(repos))
		case !c.Full && repos == c.Name:
			r.failf(at, `the queue_manager block makes this a full repository of %s: add role = "full" here`, c.Name)
		}
	}
}

// settingNames turns the field names in an error from repository.Settings into the file's names.
var settingNames = strings.NewReplacer(
	"CacheRefresh", "cache_refresh", "CacheExpiry", "cache_expiry", "Republish", "republish", "MemberExpiry", "member_expiry",
	"ElectionTimeout", "election_timeout", "ProbeInterval", "probe_interval", "RetryInterval", "retry_interval", "RequestTimeout", "request_timeout",
)

// readRepository checks the settings here, where a fault can be given its line, and before anything has been changed.
func (r *reader) readRepository(block *hclsyntax.Block) {
	s, faults := &r.file.Repository, r.faultCount
	r.readSettings("the repository block", block.Body, map[string]setter{
		"cache_refresh":    store(&s.CacheRefresh, value.duration),
		"cache_expiry":     store(&s.CacheExpiry, value.duration),
		"republish":        store(&s.Republish, value.duration),
		"member_expiry":    store(&s.MemberExpiry, value.duration),
		"election_timeout": store(&s.ElectionTimeout, value.duration),
		"probe_interval":   store(&s.ProbeInterval, value.duration),
		"retry_interval":   store(&s.RetryInterval, value.duration),
		"request_timeout":  store(&s.RequestTimeout, value.duration),
		"snapshot_entries": store(&s.SnapshotEntries, value.count),
	}, nil)
	if err := s.Check(); err != nil && r.faultCount == faults {
		r.failf(placeOf(block.TypeRange), "%s", settingNames.Replace(err.Error()))
	}
}
