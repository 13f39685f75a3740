package httpapi

import (
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
)

// showDepth counts the instances of a queue.
func (c *Config) showDepth(x *web.Exchange) error {
	all := x.Query.Flag("all_instances")
	if x.Query.Err != nil {
		return x.Query.Err
	}
	depths, err := c.Through.Depths(x.Context(), x.Path("queue"), all)
	if err != nil {
		return err
	}
	answer := client.Depth{Total: depths.Total().Depth, Held: depths.Held.Depth, Instances: []client.InstanceDepth{}}
	for _, i := range depths.Instances {
		if i.Err != nil {
			answer.Missed = append(answer.Missed, missedHost(i.QMgr, i.Err))
			continue
		}
		answer.Instances = append(answer.Instances, client.InstanceDepth{
			QMgr: i.QMgr, Depth: i.Depth, Uncommitted: i.Uncommitted, Consumers: i.Consumers, OldestAgeSeconds: int64(i.OldestAge.Seconds()),
		})
	}
	return x.ReplyOK(answer)
}

func missedHost(qmgr string, cause error) client.MissedHost {
	described := web.Describe(cause)
	return client.MissedHost{QMgr: qmgr, Reason: described.Reason, Message: described.Message}
}
