package metrics

import (
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/repository"
)

func (out samples) shared(cluster string, definitions *shared.Service) {
	summary, found := definitions.Summary(cluster)
	if !found {
		return
	}
	behind := 0
	for _, member := range summary.Members {
		if member.State == repository.SharedBehind || member.State == repository.SharedOlder {
			behind++
		}
	}
	out = out.with("cluster", cluster)
	out.gauge("cluster_shared_definitions", float64(summary.Definitions), "The cluster's shared queues and topics.")
	out.gauge("cluster_shared_members_behind", float64(behind), "Running members that have not acted on the latest shared definitions.")
	out.gauge("cluster_shared_clashes", float64(summary.Clashes), "Shared definitions whose name another definition has here.")
	out.gauge("cluster_shared_refusals", float64(summary.Refusals), "Shared definitions whose last change this member has not followed.")
	out.gauge("cluster_shared_leftovers", float64(summary.Leftovers), "Instances that are still here although their shared definition is deleted, or has other hosts.")
}
