package admin

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Channels is what commands need of *channel.Manager.
type Channels interface {
	Start(name string) error
	Stop(ctx context.Context, name string, options channel.StopOptions) error
	Ping(ctx context.Context, name string, dataLength int) error
	ResetTo(name string, sequence int) error
	Resolve(name string, commit bool) error
	CheckDelete(name string) error
	Statuses() []channel.Status
}

var channelHandlers = map[string]handler{
	"START CHANNEL":    (*Service).startChannel,
	"STOP CHANNEL":     (*Service).stopChannel,
	"PING CHANNEL":     (*Service).pingChannel,
	"START CHINIT":     (*Service).startInitiator,
	"RESET CHANNEL":    (*Service).resetChannel,
	"RESOLVE CHANNEL":  (*Service).resolveChannel,
	"DISPLAY CHANNEL":  (*Service).displayChannels,
	"DISPLAY CHSTATUS": (*Service).displayChannelStatus,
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
	usual:     []string{"CONNAME", "RQMNAME", "STATUS", "XMITQ", "LASTERR"},
	selectors: []string{"CHLTYPE", "CONNAME", "XMITQ"},
	brief:     true,
	notFound:  reason.ChannelStatusNotFound,
}

// ignoringState lets IGNSTATE(YES) pass over the error that says that things are already as asked.
func ignoringState(cmd mqsc.Command, err error, already reason.Code) error {
	if cmd.Flag("IGNSTATE") && errors.Is(err, already) {
		return nil
	}
	return cmd.NameAt.Wrap(err)
}

func (s *Service) startChannel(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	err := s.serialised(func() error { return s.channels.Start(cmd.Name) })
	return s.unlessInert(cmd, done("AMQ8018I", "Start Ferry channel accepted."), ignoringState(cmd, err, reason.ChannelInUse))
}

// stopChannel waits for the partner, so it is not serialised: a STOP by force must be able to overtake it.
func (s *Service) stopChannel(ctx context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	mode := cmd.Option("MODE")
	options := channel.StopOptions{Force: mode == "FORCE" || mode == "TERMINATE", Inactive: cmd.Option("STATUS") == "INACTIVE"}
	err := s.channels.Stop(ctx, cmd.Name, options)
	return s.unlessInert(cmd, done("AMQ8019I", "Stop Ferry channel accepted."), ignoringState(cmd, err, reason.ChannelNotActive))
}

// unlessInert turns the failure to start or stop a channel that is only kept, such as a SVRCONN, into a warning.
func (s *Service) unlessInert(cmd mqsc.Command, result mqsc.Result, err error) (mqsc.Result, error) {
	if !errors.Is(err, reason.ObjectTypeError) {
		return result, err
	}
	def, _ := s.qmgr.Definition(object.Channels, cmd.Name)
	if def.Inert() == "" {
		return result, err
	}
	result.Warnings = []string{def.Inert()}
	return result, nil
}

func (s *Service) pingChannel(ctx context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	const usualLength = 16
	err := s.channels.Ping(ctx, cmd.Name, cmd.Number("DATALEN", usualLength))
	return done("AMQ8020I", "Ping Ferry channel complete."), cmd.NameAt.Wrap(err)
}

// startInitiator has nothing to do: what IBM MQ's channel initiator does is part of the queue manager.
func (s *Service) startInitiator(context.Context, mqsc.Command) (mqsc.Result, error) {
	return done("AMQ8024I", "Ferry channel initiator started."), nil
}

func (s *Service) resetChannel(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	err := s.serialised(func() error { return s.channels.ResetTo(cmd.Name, cmd.Number("SEQNUM", 1)) })
	return done("AMQ8023I", "Ferry channel reset."), cmd.NameAt.Wrap(err)
}

func (s *Service) resolveChannel(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	err := s.serialised(func() error { return s.channels.Resolve(cmd.Name, cmd.Option("ACTION") == "COMMIT") })
	return done("AMQ8025I", "Ferry channel resolved."), cmd.NameAt.Wrap(err)
}

func (s *Service) displayChannels(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	var rows [][]mqsc.Field
	for _, def := range append(s.matching(object.Channels, cmd.Name), s.matching(object.ClientChannels, cmd.Name)...) {
		rows = append(rows, attributeFields(def, text("CHANNEL", def.Name())))
	}
	if rows == nil {
		if err := s.missing(object.Channels, cmd); err != nil {
			return mqsc.Result{}, err
		}
	}
	return channelView.display(cmd, rows)
}

func (s *Service) displayChannelStatus(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	var rows [][]mqsc.Field
	for _, status := range s.channels.Statuses() {
		if mqsc.Match(cmd.Name, status.Name) {
			rows = append(rows, channelStatusFields(status))
		}
	}
	return channelStatusView.display(cmd, rows)
}

func channelStatusFields(c channel.Status) []mqsc.Field {
	fields := slices.Concat(
		[]mqsc.Field{
			text("CHANNEL", c.Name), word("CHLTYPE", c.Type), word("STATUS", c.State),
			text("CONNAME", c.ConnName), text("RQMNAME", c.Partner),
			number("MSGS", c.Messages), number("BATCHES", c.Batches), number("CURSEQNO", c.Sequence),
			number("BATCHSZ", c.BatchSize), number("HBINT", c.Heartbeat/time.Second),
		},
		moment("CHSTADA", "CHSTATI", c.Started),
		moment("LSTMSGDA", "LSTMSGTI", c.LastMessage),
	)
	if c.LastError != "" {
		fields = append(fields, mqsc.Field{Keyword: "LASTERR", Value: object.TextValue(c.LastError), Extension: true})
	}
	if c.NonPersistentSpeed != "" {
		fields = append(fields, word("NPMSPEED", c.NonPersistentSpeed), word("COMPMSG", c.MessageCompression), word("COMPHDR", c.HeaderCompression))
	}
	if c.User+c.Certificate != "" {
		fields = append(fields, text("MCAUSER", c.User), text("SSLPEER", c.Certificate))
	}
	if c.Receives() {
		return append(fields, number("BYTSRCVD", c.Bytes))
	}
	return append(fields,
		text("XMITQ", c.XmitQ), number("XQMSGSA", c.XmitQDepth), number("BYTSSENT", c.Bytes),
		yesNo("INDOUBT", c.InDoubt > 0), number("CURMSGS", c.InDoubt),
		number("SHORTRTS", c.ShortRetriesLeft), number("LONGRTS", c.LongRetriesLeft),
	)
}
