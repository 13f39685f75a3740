package object

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Validate checks the name, and the rules that span attributes. It looks at no other object: a
// definition may name one that is defined later.
func (d Definition) Validate() error {
	if err := d.ValidateName(); err != nil {
		return err
	}
	if err := d.Conflict(); err != nil {
		return err
	}
	switch {
	case d.IsTemplate():
		return nil
	case d.Type() == Topic:
		return d.validateTopic()
	case d.Type() == Sub:
		return d.validateSub()
	}
	kind := ChannelType.Of(d)
	if kind.needsConnName() {
		addresses, err := ParseConnName(ConnName.Of(d))
		if err != nil {
			return err
		}
		if len(addresses) == 0 || slices.ContainsFunc(addresses, func(a string) bool { return strings.HasPrefix(a, ":") }) {
			return reason.Errorf(reason.AttributeValueError, "a channel of %s needs the partner's address: add CONNAME('host(port)')", d.TypeLabel())
		}
	}
	if kind.needsXmitQ() && XmitQ.Of(d) == "" {
		return reason.Errorf(reason.AttributeValueError, "a channel of %s needs the queue that it sends from: add XMITQ(name)", d.TypeLabel())
	}
	return nil
}

func (k ChannelKind) needsConnName() bool {
	return slices.Contains([]ChannelKind{Sender, Requester, ClusterSender, ClientConn}, k)
}

func (k ChannelKind) needsXmitQ() bool { return k == Sender || k == Server }

// Conflict returns an error for attributes that exclude each other. Unlike Validate, it accepts an incomplete
// definition.
func (d Definition) Conflict() error {
	switch {
	case Cluster.Of(d) != "" && ClusterNamelist.Of(d) != "":
		return reason.Errorf(reason.AttributeValueError, "CLUSTER and CLUSNL cannot both be set; blank one of them with ' '")
	case Repos.Of(d) != "" && ReposNamelist.Of(d) != "":
		return reason.Errorf(reason.AttributeValueError, "REPOS and REPOSNL cannot both be set; blank one of them with ' '")
	case Usage.Of(d) == UsageXmitQ && Cluster.Of(d)+ClusterNamelist.Of(d) != "":
		return reason.Errorf(reason.AttributeValueError, "a transmission queue cannot be in a cluster; leave out USAGE(XMITQ) or the cluster")
	case d.Type() == Listener && Transport.Of(d) != tcp && (d.whyUnused() == "" || Control.Of(d) != ControlManual):
		return reason.Errorf(reason.NotSupported, "a listener of TRPTYPE(%s) is refused: %s", Transport.Of(d), onlyTCP)
	}
	return nil
}
