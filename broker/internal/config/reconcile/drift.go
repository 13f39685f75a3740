package reconcile

import (
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Drift says, a sentence each, where the queue manager differs now from the file as it was read at the start.
// An object that the file has never named is no drift.
func (a *Applied) Drift() []string {
	var drift []string
	for _, wanted := range a.objects {
		drift = append(drift, a.objectDrift(wanted)...)
	}
	for _, left := range a.leftovers {
		if _, exists := a.current(left.definition); exists {
			drift = append(drift, fmt.Sprintf("%s is no longer in the file, and was kept because %s", left.definition, left.cause))
		}
	}
	return slices.Concat(drift, a.scriptDrift(), a.clusterDrift(), a.failures)
}

func (a *Applied) objectDrift(wanted config.Object) []string {
	def := wanted.Definition
	current, exists := a.current(def)
	var drift []string
	switch {
	case !exists:
		drift = []string{fmt.Sprintf("%s is in the file, but has been deleted", def)}
	case current.Form() != def.Form():
		drift = []string{fmt.Sprintf("%s is a %s; the file says %s", def.Name(), current.Form(), def.Form())}
	default:
		for _, keyword := range wanted.Given {
			if row, v, _ := current.Lookup(keyword); v != valueOf(def, keyword) {
				drift = append(drift, fmt.Sprintf("%s has %s; the file says %s", def, row.Format(v), row.Format(valueOf(def, keyword))))
			}
		}
		drift = append(drift, a.channelDrift(wanted)...)
	}
	if cause := a.refusals[config.Key(def)]; cause != "" && drift != nil {
		drift = append(drift, fmt.Sprintf("%s at %s could not be applied, and is tried at the next start: %s", def, wanted.At, cause))
	}
	return drift
}

func (a *Applied) channelDrift(wanted config.Object) []string {
	def := wanted.Definition
	if def.Type() != object.Channel {
		return nil
	}
	started, stopped := a.Channels.Orders(def.Name())
	switch toRun := wanted.Start || object.ChannelType.Of(def) != object.Sender; {
	case toRun && stopped:
		return []string{fmt.Sprintf("%s has been stopped; the file has it running", def)}
	case wanted.Start && !started:
		return []string{fmt.Sprintf("%s has not been started; the file has it running", def)}
	case !toRun && started && !stopped:
		return []string{fmt.Sprintf("%s has been started; the file says start = false", def)}
	}
	return nil
}

func (a *Applied) clusterDrift() []string {
	var drift []string
	for _, status := range a.Clusters.Statuses() {
		if status.Suspended {
			drift = append(drift, fmt.Sprintf("the queue manager is suspended from cluster %s until RESUME QMGR", status.Cluster))
		}
	}
	for _, c := range a.File.Clusters {
		if !c.Full && object.Repos.Of(a.QMgr.QMgrDefinition()) == c.Name {
			drift = append(drift, fmt.Sprintf("the queue manager is a full repository of cluster %s; the file says partial", c.Name))
		}
	}
	return drift
}
