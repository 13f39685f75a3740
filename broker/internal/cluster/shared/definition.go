package shared

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// Kind is the kind of a shared record. Names are unique within a kind.
type Kind string

const (
	Queue   Kind = Kind(cluster.SharedQueue)
	Topic   Kind = Kind(object.Topics)
	Setting Kind = "setting"
)

// objectKinds are the kinds of which members make instances.
var objectKinds = []Kind{Queue, Topic}

// KindOf returns the kind of the shared definitions of that type.
func KindOf(t object.Type) Kind { return Kind(t.Namespace()) }

// Types are the types of object that can be shared.
var Types = []object.Type{object.QLocal, object.QAlias, object.QRemote, object.Topic}

// maxHosts bounds the patterns of one definition.
const maxHosts = 256

// Content is what a shared record holds. Its JSON is stored, and goes between queue managers.
type Content struct {
	Type object.Type `json:"type,omitempty"`
	// Attributes has, by keyword, those that were given. The others have their built-in defaults, so that all instances are alike.
	Attributes map[string][]string `json:"attributes,omitempty"`
	// Hosts are patterns of members' names. None means every member.
	Hosts []string `json:"hosts,omitempty"`
	// Adopt lets a host take over a local definition of the same name and type.
	Adopt bool `json:"adopt,omitempty"`
	// Purge, in a tombstone, deletes the instances with their messages.
	Purge  bool        `json:"purge,omitempty"`
	Values []string    `json:"values,omitempty"` // Those of a setting.
	Author auth.Author `json:"author,omitzero"`
	// Blocks has the digests of the latest blocks of configuration files that have been applied, the newest last.
	Blocks []string `json:"blocks,omitempty"`
}

// Definition is a shared record with its content. Record is nil if there has never been one of that name.
type Definition struct {
	Record *repository.SharedRecord
	Content
}

// read leaves zero whatever it cannot read, which Instance then refuses.
func read(record *repository.SharedRecord) Definition {
	d := Definition{Record: record}
	if record != nil {
		_ = json.Unmarshal(record.Data, &d.Content)
	}
	return d
}

// Exists reports that the definition is there, and not deleted.
func (d Definition) Exists() bool { return d.Record != nil && !d.Record.Deleted }

// stamp differs between any two versions, even of different groups.
func stamp(record *repository.SharedRecord) string {
	return fmt.Sprintf("%d-%x", record.Version, record.At.UnixNano())
}

// HostPatterns is Hosts, or the pattern that matches all.
func (c Content) HostPatterns() []string {
	if len(c.Hosts) == 0 {
		return []string{"*"}
	}
	return c.Hosts
}

// IsHostedBy reports whether a member's name matches a pattern, in which * stands for any characters and ? for one.
func (c Content) IsHostedBy(member string) bool {
	plain := strings.NewReplacer("/", ":") // A slash is an ordinary character of a name.
	return len(c.Hosts) == 0 || slices.ContainsFunc(c.Hosts, func(pattern string) bool {
		matches, _ := path.Match(plain.Replace(pattern), plain.Replace(member))
		return matches
	})
}

// CheckHosts checks patterns of members' names.
func CheckHosts(patterns []string) error {
	if len(patterns) > maxHosts {
		return reason.Errorf(reason.AttributeValueError, "a shared definition takes at most %d hosts: use patterns, such as APP*", maxHosts)
	}
	for _, pattern := range patterns {
		if object.ValidateName(object.QMgr, strings.NewReplacer("*", "A", "?", "A").Replace(pattern)) != nil {
			return reason.Errorf(reason.AttributeValueError, "the host %s is not a queue manager's name, or a pattern such as APP*: give * for every member", object.Quote(pattern))
		}
	}
	return nil
}

// Instance returns the object that a host makes. It is in the cluster unless the attributes say CLUSTER(' ').
func (c Content) Instance(clusterName, name string) (def object.Definition, err error) {
	if !slices.Contains(Types, c.Type) {
		return def, reason.Errorf(reason.OptionNotValidForType, "a shared definition is a local queue, an alias, a remote queue or a topic, not %s", object.Quote(string(c.Type)))
	}
	if strings.HasPrefix(name, "SYSTEM.") {
		return def, reason.Errorf(reason.ObjectNameError, "names that begin with SYSTEM. are each queue manager's own: give the shared definition another name")
	}
	def = object.Cluster.With(object.New(c.Type, name), clusterName)
	for _, keyword := range slices.Sorted(maps.Keys(c.Attributes)) {
		if def, err = def.Set(keyword, c.Attributes[keyword]...); err != nil {
			return def, err
		}
	}
	if in := object.Cluster.Of(def); in != "" && in != clusterName || def.ClusterList() != "" {
		return def, reason.Errorf(reason.AttributeValueError, "a shared definition of cluster %s is in that cluster or, with CLUSTER(' '), in none: leave out CLUSTER and CLUSNL", clusterName)
	}
	if object.Usage.Of(def) == object.UsageXmitQ && def.Clustered() {
		return def, reason.Errorf(reason.AttributeValueError, "a transmission queue cannot be in a cluster: add CLUSTER(' ')")
	}
	return def, def.Validate()
}

// Script returns the command that would make the definition.
func (c Content) Script(clusterName, name string) string {
	words := []string{fmt.Sprintf("DEFINE %s('%s') SHARED('%s') HOSTS('%s')", c.Type, name, clusterName, strings.Join(c.HostPatterns(), "','"))}
	if def, err := c.Instance(clusterName, name); err == nil {
		for attribute, value := range def.All() {
			if _, given := c.Attributes[attribute.Keyword]; given {
				words = append(words, mqsc.Setting(attribute.Keyword, value))
			}
		}
	}
	return strings.Join(words, " ")
}
