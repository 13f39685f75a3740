package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// maxHints bounds the search for nearest names, each of which reads every name.
const maxHints = 20

// checkReferences warns of names that lead nowhere. They are no faults, since an operator may define the rest.
func (r *reader) checkReferences() {
	objects := append(r.file.Objects(""), r.file.scriptedObjects()...)
	clusters, queues := make(map[string]bool), make(map[string]bool)
	processes := make(map[string]bool)
	for _, o := range objects {
		switch def := o.Definition; {
		case def.Type().Namespace() == object.Queues:
			queues[def.Name()] = true
		case def.Type() == object.Process:
			processes[def.Name()] = true
		case object.ChannelType.Of(def) == object.ClusterReceiver:
			clusters[object.Cluster.Of(def)] = true
		}
		for _, name := range object.Names.Of(o.Definition) { // A receiver's CLUSNL may join it.
			clusters[name] = true
		}
	}
	hints := 0
	hint := func(name string, known map[string]bool) string {
		hints++
		if hints > maxHints {
			return ""
		}
		return object.Hint(name, slices.Sorted(maps.Keys(known)))
	}
	for _, o := range objects {
		def := o.Definition
		if cluster := object.Cluster.Of(def); cluster != "" && !clusters[cluster] {
			r.warn(o.At, fmt.Sprintf("%s is in the cluster %s, which no cluster block or CLUSRCVR in the file or its scripts joins%s",
				def, cluster, hint(cluster, clusters)))
		}
		need := func(noun, name string, known map[string]bool) {
			if name != "" && !known[name] && !strings.HasPrefix(name, "SYSTEM.") {
				r.warn(o.At, fmt.Sprintf("%s needs the %s %s, which neither the file nor its scripts define%s", def, noun, name, hint(name, known)))
			}
		}
		need("transmission queue", object.XmitQ.Of(def), queues)
		need("initiation queue", object.InitQ.Of(def), queues)
		need("process", object.ProcessName.Of(def), processes)
	}
}

// scriptedObjects returns what each DEFINE and ALTER of the scripts says, by itself.
func (f *File) scriptedObjects() []Object {
	var objects []Object
	for _, command := range f.Commands {
		if command.Verb != "DEFINE" && command.Verb != "ALTER" {
			continue
		}
		for _, form := range command.Forms() {
			if def, _, err := command.Apply(form.Renamed(command.Name)); err == nil {
				objects = append(objects, Object{Definition: def, At: command.At})
				break
			}
		}
	}
	return objects
}
