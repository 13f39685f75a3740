package httpapi

import (
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/repository"
)

// listAllMembers answers for every cluster, with a full repository's list where one can be had.
func (h clusterHandlers) listAllMembers(x *web.Exchange) (rowSource, error) {
	all := client.Members{Members: []client.Membership{}, Incomplete: []string{}}
	for _, roster := range h.Clusters.Rosters(x.Context()) {
		if !roster.Complete {
			all.Incomplete = append(all.Incomplete, roster.Cluster)
		}
		for _, p := range roster.Members {
			role := repository.Partial
			if p.Full {
				role = repository.Full
			}
			all.Members = append(all.Members, client.Membership{
				Name: p.Name, QMID: p.QMID, Cluster: roster.Cluster, Self: p.QMID == h.QMgr.QMID(), Role: string(role),
				Suspended: p.Suspended, Draining: p.Draining, Liveness: string(p.Liveness), Address: p.Address,
			})
		}
	}
	source := rowsOf(all.Members, func(m *client.Membership) []string { return []string{m.Name, m.Cluster, m.QMID} })
	source.more = map[string]any{"incomplete": all.Incomplete}
	return source, nil
}
