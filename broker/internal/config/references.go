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

// checkReferences warns of references to objects that are not defined. They are not faults, since an operator may
// define those objects.
func (r *reader) checkReferences() {
	objects := append(r.file.Objects(""), r.file.scriptedObjects()...)
	clusters, queues, processes := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, o := range objects {
		switch def := o.Definition; {
		case def.Type().Namespace() == object.Queues:
			queues[def.Name()] = true
		case def.Type() == object.Process:
			processes[def.Name()] = true
		case object.ChannelType.Of(def) == object.ClusterReceiver:
			clusters[object.Cluster.Of(def)] = true
		}
		for _, name := range object.Names.Of(o.Definition) { // A receiver's CLUSNL can name this namelist.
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

// scriptedObjects returns an object for each DEFINE and ALTER in the scripts, with only the attributes of that command.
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
