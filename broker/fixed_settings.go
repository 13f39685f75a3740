package broker

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/client"
)

// hidden is the value of a setting that may hold a secret, or that has no short form. It is only compared.
type hidden struct{ value any }

// fixedSettings gives, by their names in the file, the settings that only a start reads. What c leaves out has its default.
func fixedSettings(c Config) map[string]any {
	c = c.withDefaults()
	f := c.file
	dataDir, _ := filepath.Abs(c.DataDir) // Without a working directory, all relative paths compare alike.
	fixed := map[string]any{
		"name": c.Name, "data": dataDir, "listen": c.Listen, "advertise": c.Advertise, "amqp_advertise": c.AMQPAdvertise,
		"http_hosts": strings.Join(c.HTTPHosts, ","), "insecure": c.Insecure, "remote_admin": !c.NoRemoteAdmin,
		"trace_history": c.TraceHistory, "repository": c.Cluster, "tls": f.TLS != nil, "shared_definitions": !c.NoSharedDefinitions,
		"a cluster's seeds": textOfLists(f.Seeds), "a cluster's key": hidden{textOfLists(f.ClusterKeys)},
		"allow_program": hidden{f.Allowed.Commands}, "allow_output": strings.Join(f.Allowed.Outputs, ","),
		"database": hidden{f.Databases}, "trigger_monitor": strings.Join(f.TriggerMonitors, ","),
		"dead_letter_handler": hidden{f.DeadLetterHandlers}, "replication": "",
	}
	if f.Replication != nil {
		fixed["replication"] = *f.Replication
	}
	for _, d := range frontDoors() {
		fixed[d.setting] = cmp.Or(*d.inConfig(&c), d.defaultAddress)
	}
	return fixed
}

func textOfLists[T any](lists map[string][]T) string {
	return strings.TrimSuffix(strings.TrimPrefix(fmt.Sprint(lists), "map["), "]")
}

// startSettings are the fixed settings of this process.
type startSettings struct {
	inFile  map[string]any // As the file gave them.
	running map[string]any // With the flags.
	bound   map[string]any // The addresses as they were bound and advertised.
}

// needsRestart names the fixed settings to which a file gives neither the value that it gave at the start, nor the one in use.
func (s startSettings) needsRestart(file *config.File) []string {
	now := fixedSettings(configOf(file))
	return slices.DeleteFunc(slices.Sorted(maps.Keys(now)), func(name string) bool {
		return slices.ContainsFunc([]any{s.inFile[name], s.running[name], s.bound[name]}, func(v any) bool { return reflect.DeepEqual(v, now[name]) })
	})
}

// steps returns one for each setting that needs a restart, unless the file before had the same value.
func (s startSettings) steps(before, after *config.File) (steps []client.Step) {
	was, is := fixedSettings(configOf(before)), fixedSettings(configOf(after))
	for _, name := range s.needsRestart(after) {
		if reflect.DeepEqual(was[name], is[name]) {
			continue
		}
		change := client.ValueChange{Name: name, Hidden: true}
		if _, isHidden := is[name].(hidden); !isHidden {
			change = client.ValueChange{Name: name, Old: fmt.Sprintf("%+v", s.running[name]), New: fmt.Sprintf("%+v", is[name])}
		}
		step := client.Step{Action: client.ActionRestart, Kind: "setting", Name: name, Subject: name, Changes: []client.ValueChange{change}}
		if name == "data" {
			step.Note = "the next start does not find the messages and definitions unless you move them there"
		}
		steps = append(steps, step)
	}
	return steps
}

// warningsOf returns a file's warnings, and says if the next start would refuse it. That start is taken to have this one's flags.
func (s startSettings) warningsOf(file *config.File) []string {
	next := configOf(file).withDefaults()
	texts := map[string]*string{"name": &next.Name, "data": &next.DataDir, "listen": &next.Listen, "advertise": &next.Advertise}
	for _, d := range frontDoors() {
		texts[d.setting] = d.inConfig(&next)
	}
	for name, field := range texts {
		if s.running[name] != s.inFile[name] {
			*field = fmt.Sprint(s.running[name])
		}
	}
	next.Insecure = next.Insecure || s.running["insecure"] == true && s.inFile["insecure"] == false
	err := next.checkNameAndAddresses()
	if dataDir, _ := filepath.Abs(next.DataDir); next.Name != s.running["name"] && dataDir == s.running["data"] {
		err = fmt.Errorf("the data directory is that of %s, and a queue manager's name cannot change", s.running["name"])
	}
	if err == nil {
		return file.Warnings
	}
	return append(slices.Clone(file.Warnings), "the next start would fail with this configuration: "+err.Error())
}

// startSettings is called with the file's lock held.
func (b *Broker) startSettings() startSettings {
	s := b.file.atStart
	s.bound = map[string]any{"listen": b.Addr(), "advertise": b.settings.Advertise}
	for _, d := range b.doors {
		s.bound[d.setting] = cmp.Or(d.addr, off)
	}
	return s
}
