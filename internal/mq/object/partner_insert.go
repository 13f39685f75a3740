package object

import "strings"

// PartnerInsert stays in the name of a cluster sender, where it stands for the member that answers. Such a channel is only
// a way into the cluster: messages go by the sender that is made from that member's cluster receiver.
const PartnerInsert = "+QMNAME+"

// HasPartnerInsert reports whether a channel's name has PartnerInsert.
func HasPartnerInsert(channel string) bool { return strings.Contains(channel, PartnerInsert) }

// WithPartner returns the name that a channel has if that member answers. As in IBM MQ, a long result is cut.
func WithPartner(channel, member string) string {
	name := strings.ReplaceAll(channel, PartnerInsert, member)
	return name[:min(len(name), MaxChannelNameLength)]
}

// ValidateName checks the definition's name.
func (d Definition) ValidateName() error {
	name := d.name
	if ChannelType.Of(d) == ClusterSender {
		name = strings.ReplaceAll(name, PartnerInsert, "Q")
	}
	return ValidateName(d.Type(), name)
}
