package httpapi

import (
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// channelHandlers serve the definitions and status of channels.
type channelHandlers struct{ *Config }

func (h channelHandlers) statuses() []client.ChannelStatus {
	all := []client.ChannelStatus{}
	for _, c := range h.Channels.Statuses() {
		all = append(all, client.ChannelStatus{
			Name: c.Name, Type: string(c.Type), State: string(c.State), Cluster: c.Cluster, ConnName: c.ConnName, Partner: c.Partner,
			TransmissionQueue: c.XmitQ, Waiting: c.XmitQDepth, InDoubt: c.InDoubt,
			Started: c.Started.UTC(), Messages: c.Messages, Batches: c.Batches, Bytes: c.Bytes,
			LastMessage: c.LastMessage.UTC(), NextRetry: c.NextRetry.UTC(), LastError: c.LastError,
		})
	}
	return all
}

func (h channelHandlers) describe(defs ...object.Definition) []client.Channel {
	byName := map[string][]client.ChannelStatus{}
	for _, status := range h.statuses() {
		byName[status.Name] = append(byName[status.Name], status)
	}
	channels := make([]client.Channel, len(defs))
	for i, def := range defs {
		channels[i] = client.Channel{
			Name: def.Name(), Type: string(object.ChannelType.Of(def)), Attributes: attributesOf(def), Status: orEmpty(byName[def.Name()]),
		}
	}
	return channels
}

func (h channelHandlers) list(x *web.Exchange) error {
	channels := h.describe(rest.Definitions(h.QMgr, object.Channels, x.Query.Text("name"))...)
	return x.ReplyOK(map[string][]client.Channel{"channels": channels})
}

func (h channelHandlers) show(x *web.Exchange) error {
	def, err := rest.Definition(h.QMgr, object.Channels, x.Path("channel"))
	if err != nil {
		return err
	}
	return x.ReplyOK(h.describe(def)[0])
}

func (h channelHandlers) set(x *web.Exchange) error {
	change, err := h.ensureObject(x, object.Channel, x.Path("channel"))
	if err != nil {
		return err
	}
	described := h.describe(change.After)[0]
	described.Warnings = change.Warnings
	return x.Reply(statusOfChange(change), described)
}

func (h channelHandlers) delete(x *web.Exchange) error {
	return x.ReplyDone(h.Admin.Delete(x.Context(), object.Channels, x.Path("channel"), false))
}

func (h channelHandlers) start(x *web.Exchange) error {
	return h.runAction(x, "START", "CHANNEL", x.Path("channel"), map[string]string{"IGNSTATE": "YES"})
}

func (h channelHandlers) stop(x *web.Exchange) error {
	return h.runAction(x, "STOP", "CHANNEL", x.Path("channel"), map[string]string{"IGNSTATE": "YES", "MODE": modeOf(x)})
}

func modeOf(x *web.Exchange) string {
	return x.Query.Word("mode", string(client.Quiesce), string(client.Force))
}
