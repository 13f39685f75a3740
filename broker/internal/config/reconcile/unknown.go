package reconcile

import (
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Unknown names the objects and security records that an administrator has defined, and that the file does not mention.
func (r *Reconciler) Unknown() (unknown []string) {
	mentioned := make(map[string]bool)
	for _, wanted := range r.objects {
		mentioned[config.Key(wanted.Definition)] = true
	}
	for _, command := range r.File.Commands {
		if def, defines := r.subjectOf(r.commands.Expanded(command.Command)); defines {
			mentioned[config.Key(def)] = true
		}
	}
	for _, ns := range object.Namespaces() {
		for _, def := range r.defs.Definitions(ns) {
			key := config.Key(def)
			if _, kept := r.objectRecords.records[key]; !kept && !mentioned[key] && !r.isAutomatic(def) {
				unknown = append(unknown, def.String())
			}
		}
	}
	return append(unknown, r.unknownRecords()...)
}

// isAutomatic reports an object that the queue manager, an application or a cluster has made.
func (r *Reconciler) isAutomatic(def object.Definition) bool {
	switch {
	case isBuiltIn(def):
		return Differences(builtIn()[config.Key(def)], def) == nil
	case def.Type() == object.QLocal && object.DefType.Of(def) != object.Predefined:
		return true
	case def.Type() == object.Sub:
		s := r.Topics.Index.ByName(def.Name())
		return s != nil && s.API
	}
	return r.QMgr.Catalog.SharingOf(def).Cluster != "" && !r.QMgr.Catalog.IsOrphan(def)
}
