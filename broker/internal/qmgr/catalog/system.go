package catalog

import (
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// createSystemObjects makes those that this data directory has never had, so one that is deleted stays deleted.
func (c *Catalog) createSystemObjects(created table.Table[bool]) error {
	var entry journal.Entry
	for _, def := range append(object.SystemObjects(), object.NewQMgr(c.qmgr)) {
		key := keyOf(def).String()
		_, createdBefore, err := created.Get(key)
		if err != nil {
			return err
		}
		if createdBefore {
			continue
		}
		created.Set(&entry, key, true)
		if _, exists, _ := c.table.Get(key); !exists {
			c.stageDefinition(&entry, storedDefinition{Definition: def})
		}
	}
	return c.commit(&entry)
}

// clientLimitsLifted is the key, among those of the system objects, which records that liftClientLimits has run.
const clientLimitsLifted = "upgrade/client limits"

// liftClientLimits runs once on a data directory. A release that ignored MAXHANDS, and the MAXMSGL of applications' channels,
// left them at IBM MQ's defaults, which would refuse programs that work there.
func (c *Catalog) liftClientLimits(done table.Table[bool], all map[string]storedDefinition) error {
	if _, ran, err := done.Get(clientLimitsLifted); ran || err != nil {
		return err
	}
	var entry journal.Entry
	done.Set(&entry, clientLimitsLifted, true)
	for key, stored := range all {
		if lifted := stored.Definition.WithoutClientLimits(); !lifted.Equal(stored.Definition) {
			stored.Definition = lifted // Its dates stay, since nobody has altered it.
			c.table.Set(&entry, key, stored)
			all[key] = stored
		}
	}
	return c.commit(&entry)
}

// SystemQueue returns a local queue for the queue manager's own use. If there is none of that name it makes one, and
// lets adjust change its attributes.
func (c *Catalog) SystemQueue(name, description string, adjust func(object.Definition) object.Definition) (*Object, error) {
	if err := c.ensureSystemQueue(name, description, adjust); err != nil {
		return nil, err
	}
	return c.LocalQueue(name)
}

func (c *Catalog) ensureSystemQueue(name, description string, adjust func(object.Definition) object.Definition) error {
	if c.Find(object.Queues, name) != nil {
		return nil
	}
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.Find(object.Queues, name) != nil {
		return nil
	}
	return c.define(asSystemQueue(adjust(unlimitedQueue(name)), description), new(journal.Entry))
}

func asSystemQueue(def object.Definition, description string) object.Definition {
	return object.DefType.With(object.Description.With(def, description), object.PermanentDynamic)
}

// unlimitedQueue has no limits of its own: the disk bounds it, and a destination's limits apply at the destination.
func unlimitedQueue(name string) object.Definition {
	def := object.MaxDepth.With(object.New(object.QLocal, name), 999_999_999)
	return object.MaxMsgLength.With(def, object.LargestMessage)
}

func AsXmitQ(def object.Definition) object.Definition {
	return object.Usage.With(def, object.UsageXmitQ)
}

const backlogDescription = "Messages on their way to one member of a cluster"

// EnsureBacklog makes a cluster-sender channel's transmission queue, unless it exists.
func (c *Catalog) EnsureBacklog(channel string) error {
	return c.ensureSystemQueue(route.BacklogName(channel), backlogDescription, AsXmitQ)
}

// Backlog returns the named backlog for a put, and makes it if it does not exist.
func (c *Catalog) Backlog(name string) (*Object, error) {
	local, err := c.SystemQueue(name, backlogDescription, AsXmitQ)
	if err != nil {
		return nil, err
	}
	if _, isBacklog := route.BacklogChannel(local.Definition); !isBacklog {
		return nil, reason.Errorf(reason.XmitQueueUsageError,
			"%s has the name of a cluster backlog, which the queue manager makes itself: delete it", local.Definition)
	}
	if !object.Put.Of(local.Definition) {
		return nil, reason.Errorf(reason.PutInhibited, "puts to %s are disabled: ALTER it with PUT(ENABLED)", local.Definition)
	}
	return local, nil
}
