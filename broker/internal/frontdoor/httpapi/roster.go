package httpapi

import (
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
)

// listAllMembers answers for every cluster, with a full repository's list where one can be had.
func (h clusterHandlers) listAllMembers(x *web.Exchange) (rowSource, error) {
	var members []client.Membership
	incomplete := []string{}
	for _, roster := range h.Clusters.Rosters(x.Context()) {
		if !roster.Complete {
			incomplete = append(incomplete, roster.Cluster)
		}
		for _, p := range roster.Members {
			members = append(members, client.Membership{
				Name: p.Name, QMID: p.QMID, Cluster: roster.Cluster, Self: p.QMID == h.QMgr.QMID(), Role: repositoryRole(p.Full),
				Suspended: p.Suspended, Draining: p.Draining, Liveness: string(p.Liveness), Address: p.Address,
			})
		}
	}
	source := rowsOf(members, func(m *client.Membership) []string { return []string{m.Name, m.Cluster, m.QMID} })
	source.more = map[string]any{"incomplete": incomplete}
	return source, nil
}
