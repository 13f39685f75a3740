package admin

import (
	"context"
	"errors"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// expand replaces the inserts, such as +QMNAME+, in a channel's command. A name that a cluster sender has stays as it is.
func (c clusterCommands) expand(cmd mqsc.Command) (mqsc.Command, error) {
	return cmd.Expand(c.insertValue, func(name string) bool {
		_, defined := c.qmgr.Catalog.Definition(object.Channels, name)
		return defined
	})
}

func (c clusterCommands) insertValue(insert mqsc.Insert) (string, error) {
	switch insert {
	case mqsc.QMgrName:
		return c.qmgr.Name(), nil
	case mqsc.OwnConnName:
		return c.clusters.ConnName(), nil
	}
	names := c.clusters.Names()
	if len(names) != 1 {
		return "", reason.Errorf(reason.UnknownObjectName, "%s stands for the one cluster that %s is in, and it is in %d: write the cluster's name, "+
			"or join it first, as with a cluster block in the configuration file", insert, c.qmgr.Name(), len(names))
	}
	return names[0], nil
}

// A uniform cluster's script defines the member's one receiver, with +AUTOCL+. That insert has its value from a cluster
// block, which has defined a receiver too. So the script's takes the place of the block's.

// blockReceiver returns the receiver that a cluster block has made, if cmd is to take its place with def. A receiver that
// has been given any attribute is meant to stay.
func (e editor) blockReceiver(cmd mqsc.Command, def object.Definition) (object.Definition, bool) {
	if !cmd.Uses(mqsc.AutoCluster) || object.ChannelType.Of(def) != object.ClusterReceiver {
		return object.Definition{}, false
	}
	name := cluster.DefaultReceiverName(object.Cluster.Of(def), e.qmgr.Name())
	plain := object.Cluster.With(object.NewChannel(object.ClusterReceiver, name).FromTemplate(e.defs), object.Cluster.Of(def))
	current, _ := e.defs.Definition(object.Channels, name)
	return current, current.Equal(plain)
}

var errKept = errors.New("the block's receiver stays")

// removeBlockReceiver deletes the block's receiver once def has taken its place, and says so. One that has been used
// stays, since a sender may have a batch in doubt for it.
func (e editor) removeBlockReceiver(ctx context.Context, cmd call, def object.Definition) (warnings []string) {
	var old object.Definition
	err := e.remove(ctx, cmd.scope, false, func() (_ object.Definition, err error) {
		var found bool
		if old, found = e.blockReceiver(cmd.Command, def); !found || old.Name() == def.Name() || e.channels.HasReceived(old.Name()) {
			return old, errKept
		}
		return old, auth.From(ctx).Check(auth.Delete, auth.KindOf(object.Channel), old.Name())
	})
	if err != nil {
		return nil
	}
	return []string{"it takes the place of " + old.String() + ", which the cluster block had defined"}
}
