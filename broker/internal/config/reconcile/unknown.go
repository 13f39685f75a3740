package reconcile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Unknown names the objects, attributes and security records that an administrator has defined, and that the file does not mention.
func (r *Reconciler) Unknown() (unknown []string) {
	mentioned := make(map[string]bool)
	for _, wanted := range r.objects {
		mentioned[config.Key(wanted.Definition)] = true
		if values := r.unknownValues(wanted); values != nil {
			unknown = append(unknown, fmt.Sprintf("%s has %s, which the file does not set", wanted.Definition, strings.Join(values, " ")))
		}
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

// unknownValues lists the attributes of a block's object that are not at their defaults, and that no block or script gives.
func (r *Reconciler) unknownValues(wanted config.Object) (values []string) {
	current, exists := r.current(wanted.Definition)
	if !exists || current.TypeLabel() != wanted.Definition.TypeLabel() {
		return nil
	}
	last, defaults := r.objectRecords.records[config.Key(current)], r.defaults(current)
	for row, v := range current.All() {
		given := slices.Contains(wanted.Given, row.Keyword) || r.scriptsDecide(current, row.Keyword)
		if !row.ReadOnly && !given && !last.isDefault(row, v, defaults) {
			values = append(values, row.Format(v))
		}
	}
	return values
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
