// Package config reads the HCL files that describe a node, and the MQSC scripts that they name. It checks all that can be
// known without a queue manager, and changes nothing. It also writes a running queue manager as such a file (dump.go).
//
// files.go takes the texts from a Source, and syntax.go parses them. locals.go and evaluate.go compute values, and value.go
// stores them. read.go hands each setting to a setter, and each block to its reader, in a file named for its subject.
// references.go then checks the names that objects refer to. The reconcile package applies the result.
//
// A new setting is a row in reader.settings, and a new kind of block a row in blockKinds.
package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/program/launch"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/repository"
)

// File is a checked configuration. A setting that the file leaves out is zero.
type File struct {
	Path  string   // It is that of a file, or of a directory.
	Files []string // The paths of the HCL files, in order.

	Name          string
	DataDir       string
	Listen        string
	Advertise     string
	AMQPAdvertise string
	HTTP          string
	AMQP          string
	HTTPHosts     []string
	Insecure      bool
	LogLevel      hclog.Level
	Repository    repository.Settings

	OSUsers             []uint32 // The ids of further OS users whom a node serves without a login.
	NoRemoteAdmin       bool
	NoSharedDefinitions bool
	TraceHistory        int // It is below zero if no history is kept.

	TLS    *certs.Settings // Nil without a tls block.
	Policy auth.Policy

	StartOnly

	Clusters []Cluster
	Shared   []shared.Block
	Records  []Record
	// Commands are those of all the scripts, in order.
	Commands []Command
	Warnings []string
	// Public has the environment variables whose values show in attributes that anybody may display.
	Public map[string]string

	reads   reads // What a candidate may read too.
	qmgr    Object
	objects []Object
	written []*writtenBlock // The top level comes first.
	locals  map[string]writtenLocal
	places  map[givenSetting]Place
	hidden  map[string]string // What an error shows in place of each text that it may not show.
}

// StartOnly has the parts of a file that only a start reads, and that no flag overrides.
type StartOnly struct {
	Replication *replication.Settings // Nil without a replication block.
	// Seeds has, by cluster, the addresses ("host:port") of members, perhaps with the node's own among them.
	Seeds map[string][]string
	// ClusterKeys has, by cluster, the secret that all members share, if there is one.
	ClusterKeys map[string][]byte
	Databases   []xa.Database
	// Allowed lists the programs that the node may start, and TriggerMonitors has the initiation queue of each monitor.
	Allowed            launch.AllowList
	TriggerMonitors    []string
	DeadLetterHandlers []DeadLetterHandler
}

type givenSetting struct{ name, value string }

// Object is what the file says about a queue, a channel, another object or the queue manager.
type Object struct {
	// Definition has the file's values, and the built-in defaults for the rest.
	Definition object.Definition
	// Given lists the keywords of the attributes that the file sets.
	Given []string
	// Start is set for a sender, server or requester channel that is to run, and Stopped for any channel that is to be stopped.
	Start, Stopped bool
	At             Place

	secrets map[string]*written // How its secret attributes are written, by keyword.
}

func (o *Object) keepSecret(keyword string, w *written) {
	if o.secrets == nil {
		o.secrets = make(map[string]*written)
	}
	o.secrets[keyword] = w
}

func (o Object) gives(keyword string) bool { return slices.Contains(o.Given, keyword) }

// imply sets an attribute as if the file had given it.
func imply[T ~string](o *Object, key object.Key[T], value T) {
	o.Definition = key.With(o.Definition, value)
	o.Given = append(o.Given, key.Keyword())
}

type Command struct {
	mqsc.Command
	Text string
	At   Place
}

// Place is a position in the file or in a script. A column counts characters, from 1.
type Place struct {
	Path         string
	Line, Column int
}

func (p Place) String() string { return fmt.Sprintf("%s:%d:%d", p.Path, p.Line, p.Column) }

// seenFrom completes a sentence about here that refers to p.
func (p Place) seenFrom(here Place) string {
	if p.Path == here.Path {
		return fmt.Sprintf("on line %d", p.Line)
	}
	return "at " + p.String()
}

// PlaceOf returns where the file gives a top-level setting that value.
func (f *File) PlaceOf(setting, value string) (Place, bool) {
	at, found := f.places[givenSetting{setting, value}]
	return at, found
}

// Objects returns the objects that the file defines. It takes the queue manager's name, since a flag can override that.
// The SYSTEM default objects come first, since new objects start as copies of them, and subscriptions last.
func (f *File) Objects(qmgr string) []Object {
	own := f.qmgr
	own.Definition = own.Definition.Renamed(qmgr)
	all := append([]Object{own}, f.objects...)
	for _, cluster := range f.Clusters {
		all = append(all, cluster.receiverOn(qmgr))
	}
	rank := func(o Object) int {
		switch {
		case o.Definition.IsTemplate():
			return 0
		case o.Definition.Type() == object.Sub:
			return 2
		}
		return 1
	}
	slices.SortStableFunc(all, func(a, b Object) int { return cmp.Compare(rank(a), rank(b)) })
	return all
}

// ContentDigest is the same for two configurations with the same objects, records and commands, whatever their paths, their other
// settings, and the order of their blocks.
func (f *File) ContentDigest(qmgr string) string {
	return f.digest(slices.Sorted(slices.Values(f.blockTexts(qmgr))))
}

// Digest also depends on the order of the blocks. It is the only digest that instances of earlier releases know.
func (f *File) Digest(qmgr string) string { return f.digest(f.blockTexts(qmgr)) }

func (f *File) blockTexts(qmgr string) (texts []string) {
	for _, o := range f.Objects(qmgr) {
		text := fmt.Appendln(nil, o.Definition, o.Start)
		if o.Stopped {
			text = fmt.Appendln(text, "stopped")
		}
		for attribute, value := range o.Definition.All() {
			if o.gives(attribute.Keyword) {
				text = fmt.Appendf(text, "%s %q\n", attribute.Keyword, value.Items())
			}
		}
		texts = append(texts, string(text))
	}
	for _, block := range f.Shared {
		texts = append(texts, fmt.Sprintln(block.Cluster, block.Digest()))
	}
	for _, record := range f.Records {
		texts = append(texts, fmt.Sprintln(record.Command()))
	}
	return texts
}

func (f *File) digest(blocks []string) string {
	sum := sha256.New()
	for _, text := range blocks {
		fmt.Fprint(sum, text)
	}
	for _, command := range f.Commands {
		fmt.Fprintf(sum, "%q\n", command.Text)
	}
	return hex.EncodeToString(sum.Sum(nil)[:12])
}

// CheckDuplicates finds the only fault that can depend on the queue manager's name: two objects with the same name.
func (f *File) CheckDuplicates(qmgr string) error {
	first := make(map[string]Place)
	for _, o := range f.Objects(qmgr) {
		key := Key(o.Definition)
		if other, twice := first[key]; twice {
			return fmt.Errorf("%s: the %s %s is also defined %s; remove one, or give it another name",
				o.At, o.Definition.Type().Namespace(), o.Definition.Name(), other.seenFrom(o.At))
		}
		first[key] = o.At
	}
	return nil
}

// Key identifies an object by namespace and name. Two definitions with the same key cannot both exist.
func Key(def object.Definition) string { return string(def.Type().Namespace()) + "/" + def.Name() }
