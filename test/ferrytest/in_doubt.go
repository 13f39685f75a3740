//go:build unix

package ferrytest

import (
	"fmt"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/testwait"
)

// SendUnanswered starts a sending channel, freezes its partner, and returns once the channel has sent a persistent message with
// that body. The message is in doubt if the connection ends before resume is called. qmgr may be blank.
func (n *Node) SendUnanswered(channel string, partner *Node, queue, qmgr, body string) (resume func()) {
	n.tb.Helper()
	n.MQSC("START CHANNEL(" + channel + ") IGNSTATE(YES)")
	c, ctx := n.Client(), testwait.Context(n.tb)
	await := func(done func(client.ChannelStatus) bool) (found client.ChannelStatus) {
		testwait.Until(n.tb, func() error {
			status, err := c.Status(ctx)
			for _, found = range status.Channels {
				if found.Name == channel && done(found) {
					return nil
				}
			}
			return fmt.Errorf("the channels of %s are %+v: %w", n.Name, status.Channels, err)
		})
		return found
	}
	before := await(func(s client.ChannelStatus) bool { return s.State == "RUNNING" && s.Waiting == 0 })
	resume = partner.Pause()
	_, err := c.Put(ctx, queue, client.PutOptions{QMgr: qmgr}, client.Message{Body: []byte(body)})
	Must(n.tb, err)
	await(func(s client.ChannelStatus) bool { return s.Bytes > before.Bytes })
	return resume
}
