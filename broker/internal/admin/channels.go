package admin

import (
	"context"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Channels is what commands need of *channel.Manager.
type Channels interface {
	Start(name string) error
	Stop(ctx context.Context, name string, options channel.StopOptions) error
	Ping(ctx context.Context, name string, dataLength int) error
	Reset(name string, sequence int) error
	Resolve(name string, commit bool) error
	CheckControl(name string, def object.Definition) error
	ControlState(name string) (started, stopped bool)
	CheckDelete(name string) error
	CheckDeleteXmitQ(name string) error
	HasReceived(name string) bool
	Review()
	Statuses() []channel.Status
	ClientStatuses(name string) []channel.Status
}

type channelCommands struct {
	catalog  *catalog.Catalog
	channels Channels
}

var channelView = view{
	message:   mqsc.Message{ID: "AMQ8414I", Text: "Display Channel details."},
	noun:      "channel",
	identity:  []string{"CHANNEL", "CHLTYPE"},
	selectors: []string{"CHLTYPE"},
}

var channelStatusView = view{
	message:   mqsc.Message{ID: "AMQ8417I", Text: "Display Channel Status details."},
	noun:      "channel with a status",
	identity:  []string{"CHANNEL", "CHLTYPE"},
	usual:     []string{"CONNAME", "RQMNAME", "STATUS", "SUBSTATE", "XMITQ", "LASTERR"},
	selectors: []string{"CHLTYPE", "CONNAME", "XMITQ"},
	brief:     true,
	notFound:  reason.ChannelStatusNotFound,
}

func (c channelCommands) start(_ context.Context, cmd call) (mqsc.Result, error) {
	err := cmd.scope.locked(func() error { return c.channels.Start(cmd.Name) })
	result := done("AMQ8018I", "Start Ferry channel accepted.")
	if def, _ := c.catalog.Definition(object.Channels, cmd.Name); cmd.Doors.NoEffectWarning(def) != "" {
		result.Warnings = []string{cmd.Doors.NoEffectWarning(def)}
	}
	return result, ignoreState(cmd, err, reason.ChannelInUse)
}

// stop waits for the partner, so it does not take the lock: a STOP with MODE(FORCE) must be able to overtake it.
func (c channelCommands) stop(ctx context.Context, cmd call) (mqsc.Result, error) {
	mode := cmd.Option("MODE")
	options := channel.StopOptions{Force: mode == "FORCE" || mode == "TERMINATE", Inactive: cmd.Option("STATUS") == "INACTIVE"}
	err := c.channels.Stop(ctx, cmd.Name, options)
	return done("AMQ8019I", "Stop Ferry channel accepted."), ignoreState(cmd, err, reason.ChannelNotActive)
}

func (c channelCommands) ping(ctx context.Context, cmd call) (mqsc.Result, error) {
	const defaultLength = 16
	err := c.channels.Ping(ctx, cmd.Name, cmd.Number("DATALEN", defaultLength))
	return done("AMQ8020I", "Ping Ferry channel complete."), cmd.NameAt.Wrap(err)
}

// startInitiator has nothing to do: what IBM MQ's channel initiator does is part of the queue manager.
func (c channelCommands) startInitiator(context.Context, call) (mqsc.Result, error) {
	return done("AMQ8024I", "Ferry channel initiator started."), nil
}

func (c channelCommands) reset(_ context.Context, cmd call) (mqsc.Result, error) {
	err := cmd.scope.locked(func() error { return c.channels.Reset(cmd.Name, cmd.Number("SEQNUM", 1)) })
	return done("AMQ8023I", "Ferry channel reset."), cmd.NameAt.Wrap(err)
}

func (c channelCommands) resolve(_ context.Context, cmd call) (mqsc.Result, error) {
	err := cmd.scope.locked(func() error { return c.channels.Resolve(cmd.Name, cmd.Option("ACTION") == "COMMIT") })
	return done("AMQ8025I", "Ferry channel resolved."), cmd.NameAt.Wrap(err)
}

func (c channelCommands) display(_ context.Context, cmd call) (mqsc.Result, error) {
	var rows [][]mqsc.Field
	for _, def := range append(matching(c.catalog, object.Channels, cmd.Name), matching(c.catalog, object.ClientChannels, cmd.Name)...) {
		rows = append(rows, objectFields(c.catalog, def, text("CHANNEL", def.Name())))
	}
	if err := checkExists(c.catalog, object.Channels, cmd); err != nil && rows == nil {
		return mqsc.Result{}, err
	}
	return channelView.display(cmd, rows)
}

func (c channelCommands) displayStatus(_ context.Context, cmd call) (mqsc.Result, error) {
	var rows [][]mqsc.Field
	for _, status := range c.channels.Statuses() {
		if mqsc.Match(cmd.Name, status.Name) {
			rows = append(rows, channelStatusFields(status))
		}
	}
	for _, name := range cmd.Doors.Channels() {
		if !mqsc.Match(cmd.Name, name) {
			continue
		}
		for _, status := range c.channels.ClientStatuses(name) {
			rows = append(rows, clientStatusFields(status))
		}
		// An open door with no client has a status only when it is asked for by name.
		if def, _ := c.catalog.Definition(object.Channels, name); rows == nil && name == cmd.Name && def.ServesClients() {
			rows = append(rows, clientStatusFields(channel.Status{Name: name, Type: object.ChannelType.Of(def), State: channel.Running}))
		}
	}
	return channelStatusView.display(cmd, rows)
}

func clientStatusFields(c channel.Status) []mqsc.Field {
	fields := []mqsc.Field{
		text("CHANNEL", c.Name), word("CHLTYPE", c.Type), word("STATUS", c.State), text("CONNAME", c.ConnName), text("MCAUSER", printable(c.User)),
		text("RAPPLTAG", printable(c.Application)),
	}
	return slices.Concat(fields, instanceFields(c))
}

// instanceFields are those that every type of channel has.
func instanceFields(c channel.Status) []mqsc.Field {
	return append(dateAndTime("CHSTADA", "CHSTATI", c.Started),
		word("SUBSTATE", c.Substate.String()), yesNo("STOPREQ", c.State == channel.Stopping),
		either("MCASTAT", c.Substate != 0, "RUNNING", "NOT RUNNING"),
		word("SECPROT", c.Security.Protocol()), text("SSLCIPH", c.Security.CipherSpec()),
		text("SSLPEER", printable(c.Security.Subject())), text("SSLCERTI", printable(c.Security.Issuer())),
	)
}

func channelStatusFields(c channel.Status) []mqsc.Field {
	if c.Type == object.ServerConn || c.Type == object.AMQP {
		return clientStatusFields(c)
	}
	fields := slices.Concat(
		[]mqsc.Field{
			text("CHANNEL", c.Name), word("CHLTYPE", c.Type), word("STATUS", c.State),
			text("CONNAME", c.ConnName), text("RQMNAME", c.Partner), text("LOCLADDR", c.LocalAddress),
			number("MSGS", c.Messages), number("BATCHES", c.Batches), number("CURSEQNO", c.Sequence), number("LSTSEQNO", c.Sequence),
			number("BATCHSZ", c.BatchSize), number("HBINT", c.Heartbeat/time.Second),
		},
		instanceFields(c),
		dateAndTime("LSTMSGDA", "LSTMSGTI", c.LastMessage),
	)
	if c.LastError != "" {
		fields = append(fields, extension(text("LASTERR", c.LastError)))
	}
	if c.NonPersistentSpeed != "" {
		fields = append(fields, word("NPMSPEED", c.NonPersistentSpeed), word("COMPMSG", c.MessageCompression), word("COMPHDR", c.HeaderCompression))
	}
	if c.Receives() && (c.User != "" || c.Security.Peer != nil) {
		fields = append(fields, text("MCAUSER", c.User))
	}
	if c.Receives() {
		return append(fields, number("BYTSRCVD", c.Bytes))
	}
	return append(fields,
		text("XMITQ", c.XmitQ), number("XQMSGSA", c.XmitQDepth), waitTimes("XQTIME", c.XmitQTime), number("BYTSSENT", c.Bytes),
		yesNo("INDOUBT", c.InDoubt > 0), number("CURMSGS", c.InDoubt),
		number("SHORTRTS", c.ShortRetriesLeft), number("LONGRTS", c.LongRetriesLeft),
	)
}
