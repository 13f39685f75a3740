package httpapi

import (
	"net/http"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

func (s *Server) channelStatuses() []client.ChannelStatus {
	all := []client.ChannelStatus{}
	for _, c := range s.config.Channels.Statuses() {
		all = append(all, client.ChannelStatus{
			Name: c.Name, Type: string(c.Type), State: string(c.State), Cluster: c.Cluster, ConnName: c.ConnName, Partner: c.Partner,
			TransmissionQueue: c.XmitQ, Waiting: c.XmitQDepth, InDoubt: c.InDoubt,
			Started: c.Started.UTC(), Messages: c.Messages, Batches: c.Batches, Bytes: c.Bytes,
			LastMessage: c.LastMessage.UTC(), NextRetry: c.NextRetry.UTC(), LastError: c.LastError,
		})
	}
	return all
}

func (s *Server) describeChannels(defs ...object.Definition) []client.Channel {
	statuses := map[string][]client.ChannelStatus{}
	for _, status := range s.channelStatuses() {
		statuses[status.Name] = append(statuses[status.Name], status)
	}
	channels := make([]client.Channel, len(defs))
	for i, def := range defs {
		channels[i] = client.Channel{
			Name: def.Name(), Type: string(object.ChannelType.Of(def)), Attributes: attributesOf(def), Status: orEmpty(statuses[def.Name()]),
		}
	}
	return channels
}

func (s *Server) listChannels(x *exchange) error {
	channels := s.describeChannels(s.definitions(object.Channels, x.query.text("name"))...)
	return x.reply(http.StatusOK, map[string][]client.Channel{"channels": channels})
}

func (s *Server) showChannel(x *exchange) error {
	def, err := s.definition(object.Channels, x.r.PathValue("channel"))
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, s.describeChannels(def)[0])
}

func (s *Server) setChannel(x *exchange) error {
	spec := admin.Spec{Type: object.Channel, Name: x.r.PathValue("channel")}
	if err := x.decode(&spec.Attributes); err != nil {
		return err
	}
	change, err := s.config.Admin.Ensure(x.ctx, spec)
	if err != nil {
		return err
	}
	described := s.describeChannels(change.After)[0]
	described.Warnings = change.Warnings
	return x.reply(statusOfChange(change), described)
}

func (s *Server) deleteChannel(x *exchange) error {
	if err := s.config.Admin.Delete(x.ctx, object.Channels, x.r.PathValue("channel"), false); err != nil {
		return err
	}
	return x.replyEmpty(http.StatusNoContent)
}

func (s *Server) startChannel(x *exchange) error {
	return s.act(x, "START", "CHANNEL", x.r.PathValue("channel"), map[string]string{"IGNSTATE": "YES"})
}

func (s *Server) stopChannel(x *exchange) error {
	return s.act(x, "STOP", "CHANNEL", x.r.PathValue("channel"), map[string]string{"IGNSTATE": "YES", "MODE": modeOf(x)})
}

func modeOf(x *exchange) string {
	return x.query.word("mode", string(client.Quiesce), string(client.Force))
}
