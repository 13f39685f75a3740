package catalog

import (
	"crypto/sha256"
	"encoding/base32"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// HoldingPrefix begins the name of a holding queue. Such a queue has the messages that consumers here have drawn from a
// cluster queue with no instance here.
const HoldingPrefix = "SYSTEM.CLUSTER.HOLD."

// heldFor begins a holding queue's description, which is the stored record of its cluster queue's whole name.
const heldFor = "Held for "

// HoldingName names the holding queue of a cluster queue. A name that is too long ends in a digest.
func HoldingName(clusterQueue string) string {
	const digestLength = 16
	name := HoldingPrefix + clusterQueue
	if len(name) < object.MaxNameLength {
		return name
	}
	digest := sha256.Sum256([]byte(clusterQueue))
	return name[:object.MaxNameLength-digestLength-1] + "." + base32.StdEncoding.EncodeToString(digest[:])[:digestLength]
}

// HeldFor returns the cluster queue of which a queue is the holding queue, if it is one.
func HeldFor(def object.Definition) (clusterQueue string, isHolding bool) {
	if !strings.HasPrefix(def.Name(), HoldingPrefix) || def.Type() != object.QLocal || object.DefType.Of(def) != object.PermanentDynamic {
		return "", false
	}
	return strings.CutPrefix(object.Description.Of(def), heldFor)
}

// Holding returns the holding queue of a cluster queue, and makes it if it does not exist.
func (c *Catalog) Holding(clusterQueue string) (*Object, error) {
	local, err := c.SystemQueue(HoldingName(clusterQueue), heldFor+clusterQueue, func(def object.Definition) object.Definition { return def })
	if err != nil {
		return nil, err
	}
	if held, _ := HeldFor(local.Definition); held != clusterQueue {
		return nil, reason.Errorf(reason.ObjectInUse, "%s has the name of a holding queue, which the queue manager makes itself: delete it", local.Definition)
	}
	return local, nil
}

// AwaitChange returns once the change that is under way, if any, has taken effect.
func (c *Catalog) AwaitChange() {
	c.changing.Lock()
	defer c.changing.Unlock()
}

// guardHolding refuses every definition with the name of a holding queue, except the one that Holding makes.
func guardHolding(_, after object.Definition) error {
	if !strings.HasPrefix(after.Name(), HoldingPrefix) || after.Type().Namespace() != object.Queues {
		return nil
	}
	if held, isHolding := HeldFor(after); isHolding && after.Equal(asSystemQueue(unlimitedQueue(HoldingName(held)), heldFor+held)) {
		return nil
	}
	return reason.Errorf(reason.ObjectNameError,
		"names that begin with %s are for holding queues, which only the queue manager defines: change the cluster queue at its hosts, or choose another name", HoldingPrefix)
}
