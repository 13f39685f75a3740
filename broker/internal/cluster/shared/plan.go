package shared

import (
	"fmt"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// step is what a member has to do next about one shared definition.
type step int

const (
	nothing step = iota
	define       // Make or change the instance.
	retire       // Stop attracting messages.
	remove       // Delete the instance, once that strands nothing.
	clash        // Another definition has the name.
)

// local is the object that a member has under the name of a shared definition. It is zero if there is none.
type local struct {
	definition object.Definition
	sharing    catalog.Sharing
}

// nextStep decides what a member does about a definition. state is that which a retiring instance is to have.
func nextStep(clusterName, member string, d Definition, have local) (next step, state catalog.SharingState) {
	exists, isInstance := have.definition.Type() != "", have.sharing.Cluster == clusterName
	hosts := d.Exists() && d.IsHostedBy(member)
	sameType := have.definition.Type() == d.Type
	switch {
	case !isInstance && !hosts:
		return nothing, catalog.Hosted
	case !isInstance && exists && (!d.Adopt || !mayAdopt(d, have)):
		return clash, catalog.Hosted
	case hosts && (sameType || !exists):
		if have.sharing == (catalog.Sharing{Cluster: clusterName, Stamp: stamp(d.Record)}) {
			return nothing, catalog.Hosted
		}
		return define, catalog.Hosted
	}
	state = catalog.Leaving
	if !d.Exists() || !sameType { // A member that was away may have missed the deletion between two types.
		state = catalog.Deleted
	}
	if have.sharing.State != state || have.sharing.Stamp != stamp(d.Record) {
		return retire, state
	}
	return remove, state
}

// quietTime outlasts the pauses with which a channel resumes, once a full queue has room.
const quietTime = 4 * time.Second

// expectsMore reports that an empty instance may be about to get messages that no other instance would take, as when a consumer has
// just emptied it and channels hold more back.
func expectsMore(def object.Definition, status qmgr.QueueStatus, now time.Time) bool {
	return !def.Clustered() && min(now.Sub(status.LastPut), now.Sub(status.LastGet)) < quietTime
}

func mayAdopt(d Definition, have local) bool {
	isDynamic := d.Type == object.QLocal && object.DefType.Of(have.definition) != object.Predefined
	return have.sharing.Cluster == "" && have.definition.Type() == d.Type && !isDynamic
}

func describeClash(clusterName string, d Definition, have local) string {
	switch {
	case have.sharing.Cluster != "":
		return fmt.Sprintf("it clashes with the shared definition of cluster %s, which is kept: take this member out of the hosts of one of them", have.sharing.Cluster)
	case mayAdopt(d, have):
		return fmt.Sprintf("it clashes with the local definition, which is kept: delete that here, or have it taken over, with its messages, by ALTER %s('%s') SHARED('%s') ADOPT",
			d.Type, d.Record.Name, clusterName)
	}
	return fmt.Sprintf("it clashes with the local %s, which is kept: delete that here, or take this member out of the hosts", have.definition)
}
