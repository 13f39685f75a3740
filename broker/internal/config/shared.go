package config

import (
	"fmt"

	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// sharing is what a queue or topic block says about being a shared definition.
type sharing struct {
	cluster string
	hosts   []string
	adopt   bool
	// needsCluster is where the block has hosts or adopt, if it does.
	needsCluster Place
}

// addTo adds the settings to those of a block.
func (s *sharing) addTo(own map[string]setter) {
	own["shared"] = func(v value) (err error) {
		if s.cluster, err = v.text(); err != nil {
			return err
		}
		if s.cluster == "true" || s.cluster == "false" {
			return fmt.Errorf(`shared takes the name of a cluster, as in shared = "SALES"`)
		}
		return object.ValidateClusterName(s.cluster)
	}
	own["hosts"] = func(v value) error {
		s.hosts, s.needsCluster = v.texts, v.at
		if len(v.texts) == 0 {
			return shared.CheckHosts([]string{""})
		}
		return shared.CheckHosts(v.texts)
	}
	own["adopt"] = func(v value) (err error) {
		s.adopt, err = v.boolean()
		s.needsCluster = v.at
		return err
	}
}

func (r *reader) addShared(o Object, s sharing) {
	def := o.Definition
	edit := shared.Edit{Kind: shared.KindOf(def.Type()), Name: def.Name(), Type: def.Type(), Hosts: s.hosts, Adopt: s.adopt, Attributes: map[string][]string{}}
	for _, keyword := range o.Given {
		_, v, _ := def.Lookup(keyword)
		edit.Attributes[keyword] = v.Items()
	}
	if _, err := (shared.Content{Type: edit.Type, Attributes: edit.Attributes}).Instance(s.cluster, edit.Name); !r.check(o.At, err) {
		return
	}
	if other, twice := r.firstPlace("shared "+s.cluster+" "+Key(def), o.At); twice {
		r.failf(o.At, "the shared %s %s is also defined %s; remove one, or give it another name", edit.Kind, edit.Name, other.seenFrom(o.At))
		return
	}
	r.file.Shared = append(r.file.Shared, shared.Block{Cluster: s.cluster, Edit: edit, At: o.At.String()})
}
