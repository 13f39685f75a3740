package cluster

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// A member advertises its cluster receivers, and each other member defines its senders from them. The tables
// numberFields and secondsFields serve both directions.

func numberFields(r *repository.Receiver) map[object.Key[int]]*int {
	return map[object.Key[int]]*int{
		object.ClusterRank:     &r.Rank,
		object.ClusterPriority: &r.Priority,
		object.ClusterWeight:   &r.Weight,
		object.BatchSize:       &r.BatchSize,
		object.ShortRetryCount: &r.ShortRetries,
		object.LongRetryCount:  &r.LongRetries,
		object.MaxMsgLength:    &r.MaxMessageLength,
	}
}

// secondsFields has the attributes that are defined in seconds, and advertised as durations.
func secondsFields(r *repository.Receiver) map[object.Key[int]]*time.Duration {
	return map[object.Key[int]]*time.Duration{
		object.HeartbeatInterval:  &r.Heartbeat,
		object.DisconnectInterval: &r.DisconnectInterval,
		object.ShortRetryInterval: &r.ShortTimer,
		object.LongRetryInterval:  &r.LongTimer,
	}
}

// DefaultReceiverName names the CLUSRCVR of a cluster block. It must differ between members and between clusters, and must
// never change: channels keep their checkpoints under it.
func DefaultReceiverName(cluster, qmgr string) string {
	name := cluster + "." + qmgr
	if len(name) <= object.MaxChannelNameLength {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf(".%X", digest[:4])
	return qmgr[:min(len(qmgr), object.MaxChannelNameLength-len(suffix))] + suffix
}

func (s Site) advertisedReceiver(def object.Definition) repository.Receiver {
	r := repository.Receiver{
		Channel:            def.Name(),
		Description:        object.Description.Of(def),
		NetPriority:        object.NetworkPriority.Of(def),
		BatchLimit:         object.BatchLimit.Of(def) << 10,
		BatchInterval:      time.Duration(object.BatchInterval.Of(def)) * time.Millisecond,
		FastNonPersistent:  object.NonPersistentSpeed.Of(def) == object.SpeedFast,
		UseDeadLetterQueue: object.UseDLQ.Of(def),
		MessageCompression: object.MessageCompression.Of(def),
		HeaderCompression:  object.HeaderCompression.Of(def),
	}
	r.ConnName, r.Addresses = s.completeConnName(object.ConnName.Of(def))
	for _, name := range slices.Sorted(maps.Keys(s.Instances)) {
		if address := s.Instances[name]; !slices.Contains(r.Addresses, address) {
			r.ConnName, r.Addresses = strings.TrimPrefix(r.ConnName+","+object.FormatConnName(address), ","), append(r.Addresses, address)
		}
	}
	for key, field := range numberFields(&r) {
		*field = key.Of(def)
	}
	for key, field := range secondsFields(&r) {
		*field = time.Duration(key.Of(def)) * time.Second
	}
	return r
}

func (s Site) completeConnName(conname string) (string, []string) {
	addresses, _ := object.ParseConnName(conname) // Checked when it was defined.
	switch {
	case s.Instance != "" && (len(addresses) == 0 || strings.HasPrefix(addresses[0], ":")):
		return "", nil // The instances' addresses follow, and are the same whichever is active.
	case len(addresses) == 0:
		addresses = []string{s.Advertise}
	case len(addresses) == 1 && strings.HasPrefix(addresses[0], ":"):
		host, _, _ := net.SplitHostPort(s.Advertise)
		addresses[0] = net.JoinHostPort(host, addresses[0][1:])
	default:
		return conname, addresses
	}
	return object.FormatConnName(addresses[0]), addresses
}

// senderFrom defines a cluster sender from its partner's receiver. The values come from another member, so one
// that this version does not allow leaves the default.
func senderFrom(cluster string, r repository.Receiver) object.Definition {
	def := object.NewChannel(object.ClusterSender, r.Channel)
	set := func(keyword string, text ...string) {
		if changed, err := def.Set(keyword, text...); err == nil {
			def = changed
		}
	}
	set(object.Cluster.Keyword(), cluster)
	set(object.ConnName.Keyword(), r.ConnName)
	set(object.Description.Keyword(), r.Description)
	set(object.MessageCompression.Keyword(), r.MessageCompression...)
	set(object.HeaderCompression.Keyword(), r.HeaderCompression...)
	set(object.BatchLimit.Keyword(), strconv.Itoa(r.BatchLimit>>10))
	set(object.BatchInterval.Keyword(), strconv.Itoa(int(r.BatchInterval/time.Millisecond)))
	for key, field := range numberFields(&r) {
		set(key.Keyword(), strconv.Itoa(*field))
	}
	for key, field := range secondsFields(&r) {
		set(key.Keyword(), strconv.Itoa(int(*field/time.Second)))
	}
	if !r.FastNonPersistent {
		def = object.NonPersistentSpeed.With(def, object.SpeedNormal)
	}
	return object.UseDLQ.With(def, r.UseDeadLetterQueue)
}
