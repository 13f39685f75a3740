package object

import (
	"cmp"
	"slices"
)

// ClusterList names the namelist from which d takes its clusters: its CLUSNL, or the queue manager's REPOSNL.
func (d Definition) ClusterList() string { return cmp.Or(ClusterNamelist.Of(d), ReposNamelist.Of(d)) }

// Clustered reports whether d names a cluster, or a namelist of them.
func (d Definition) Clustered() bool {
	return Cluster.Of(d) != "" || Repos.Of(d) != "" || d.ClusterList() != ""
}

// Clusters lists, once each, the clusters that a queue or channel is in, or for which a queue manager is a full
// repository. A template is in none, and a namelist that is not defined yet is empty.
func (d Definition) Clusters(catalog Catalog) []string {
	switch {
	case !d.Clustered() || d.IsTemplate():
		return nil
	case d.ClusterList() == "":
		return []string{cmp.Or(Cluster.Of(d), Repos.Of(d))}
	}
	list, _ := catalog.Definition(Namelists, d.ClusterList())
	return slices.Compact(slices.Sorted(slices.Values(Names.Of(list))))
}

// FollowsConsumers reports whether d is an instance of a cluster queue whose messages go where the consumers are (CLWLCONS).
func (d Definition) FollowsConsumers() bool { return d.inEffect(FollowConsumers) }

// OffersGets reports whether d is a cluster queue, or a clustered alias, that other members may get messages from (CLWLGET).
func (d Definition) OffersGets() bool { return d.inEffect(ClusterGet) }

// inEffect reads an attribute of a cluster queue whose AUTO means YES with DEFBIND(NOTFIXED).
func (d Definition) inEffect(key Key[string]) bool {
	value := key.Of(d)
	return d.Clustered() && Usage.Of(d) != UsageXmitQ && (value == "YES" || value == "AUTO" && DefBind.Of(d) == BindNotFixed)
}
