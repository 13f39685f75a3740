package httpapi

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/listing"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// channelView has the defined channels and the automatic cluster senders, each with its instances.
type channelView struct {
	withAutomatic
	instances map[string][]client.ChannelStatus
}

func viewChannels(d defined) (view, error) {
	const whatItIs = "an automatic cluster sender, which follows the cluster receiver of that name; alter that on its own queue manager, or stop this sender"
	v := channelView{withAutomatic{d, map[string]object.Definition{}, whatItIs}, map[string][]client.ChannelStatus{}}
	statuses := d.Channels.Statuses()
	for _, door := range d.Auth.Doors().Channels() {
		statuses = append(statuses, d.Channels.ClientStatuses(door)...)
	}
	for _, status := range statuses {
		v.instances[status.Name] = append(v.instances[status.Name], d.describeInstance(status))
		if status.Type == object.ClusterSender { // Its member may be unknown at present, while its messages wait.
			v.add(object.Cluster.With(object.NewChannel(object.ClusterSender, status.Name), status.Cluster))
		}
	}
	for _, member := range d.Clusters.Members() {
		if !member.Self {
			v.add(member.Channel)
		}
	}
	return v, nil
}

func (v channelView) describe(def object.Definition) listing.Row {
	described := &client.Channel{
		Name: def.Name(), Type: string(object.ChannelType.Of(def)), Automatic: v.isAutomatic(def.Name()), Status: orEmpty(v.instances[def.Name()]),
	}
	switch running := string(channel.Running); {
	case slices.ContainsFunc(described.Status, func(s client.ChannelStatus) bool { return s.State == running }):
		described.State = running
	case len(described.Status) > 0:
		described.State = described.Status[0].State
	case def.ServesClients() && v.Auth.Doors().Governs(def.Name()):
		described.State = running
	default:
		described.State = string(channel.Inactive)
	}
	if kind := object.ChannelType.Of(def); kind == object.ClusterSender {
		described.Waiting = new(v.Channels.Backlog(route.BacklogName(def.Name())))
	} else if kind == object.Sender || kind == object.Server {
		described.Waiting = new(v.Channels.Backlog(object.XmitQ.Of(def)))
	}
	if !def.ServesClients() {
		described.Rate = v.History.ChannelRate(def.Name(), "")
	}
	return rowOf(def, described)
}

// prepare lets a body that asks for a channel by its type define one in the place of an automatic sender, as DEFINE CHANNEL does.
func (v channelView) prepare(doc document, u *admin.Update) error {
	word, err := doc.takeType()
	if word != "" {
		u.Attributes["type"] = admin.Texts{word}
	}
	if v.isAutomatic(u.Name) {
		if doc.flag("automatic") || word == "" && doc.attributes["chltype"] == nil && doc.attributes["CHLTYPE"] == nil {
			return cmp.Or(err, v.withAutomatic.prepare(doc, u))
		}
		delete(v.automatic, u.Name)
	}
	return err
}

func (c *Config) describeInstances(statuses []channel.Status) []client.ChannelStatus {
	all := make([]client.ChannelStatus, len(statuses))
	for i, status := range statuses {
		all[i] = c.describeInstance(status)
	}
	return all
}

func (c *Config) describeInstance(status channel.Status) client.ChannelStatus {
	described := describeStatus(status)
	switch {
	case status.Receives():
		described.Rate = c.History.ChannelRate(status.Name, status.PartnerQMID)
	case status.XmitQ != "":
		described.Rate = c.History.ChannelRate(status.Name, "")
	}
	return described
}

func describeStatus(c channel.Status) client.ChannelStatus {
	described := client.ChannelStatus{
		Name: c.Name, Type: string(c.Type), State: string(c.State), Cluster: c.Cluster, ConnName: c.ConnName, Partner: c.Partner,
		TransmissionQueue: c.XmitQ, Waiting: c.XmitQDepth, InDoubt: c.InDoubt,
		RecentWaitMicros: c.XmitQTime.Short.Microseconds(), LongTermWaitMicros: c.XmitQTime.Long.Microseconds(),
		Started: c.Started.UTC(), Messages: c.Messages, Batches: c.Batches, Bytes: c.Bytes,
		LastMessage: c.LastMessage.UTC(), NextRetry: c.NextRetry.UTC(), LastError: c.LastError,
		User: c.User, Substate: c.Substate.String(), LocalAddress: c.LocalAddress, Application: c.Application,
		TLSPeer: c.Security.Subject(), TLSIssuer: c.Security.Issuer(), TLSCipher: c.Security.CipherSpec(),
		Sequence: c.Sequence, BatchSize: c.BatchSize, HeartbeatInterval: int(c.Heartbeat / time.Second),
		ShortRetriesLeft: c.ShortRetriesLeft, LongRetriesLeft: c.LongRetriesLeft, NonPersistentSpeed: string(c.NonPersistentSpeed),
		MessageCompression: c.MessageCompression, HeaderCompression: c.HeaderCompression,
	}
	if described.TLSCipher != "" {
		described.TLSProtocol = c.Security.Protocol()
	}
	return described
}
