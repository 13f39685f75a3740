// Package repository is one cluster's directory as one queue manager sees it.
//
// The queue manager declares what it owns, and looks names up. A full repository answers from its replica of the
// Raft group's directory. A partial repository asks a full one, and caches the names that it has used. The role can
// change at run time, so every [Repository] has the parts for both. docs/reference/cluster-repository.md has the design.
//
// A tracker collects everything that is known into an immutable snapshot, which the code calls snap. Each loop compares
// the latest snapshot with how things should be, and takes one step to close the gap. No step assumes that it has seen
// every snapshot.
//
// These terms are used throughout:
//
//   - A group is a Raft group of full repositories. Groups that meet merge into the one that outranks the others.
//   - An owner is a member as the directory holds it, with the records that it has published.
//   - A ban is the record that a force-remove leaves. It keeps the member out until REFRESH CLUSTER is run there.
//   - A block keeps a member out for as long as a rule of a [Gate] says so. It changes nothing in the directory.
//   - An overlay is the changes that a full repository serves, over what Raft has committed, while there is no quorum.
//   - A replica is authoritative if it is complete enough to say that a name does not exist.
//
// open.go assembles the parts. The other files are:
//
//	repository.go, lookup.go, status*.go   what the queue manager calls; config.go and types.go have the types
//	member_*.go      what every member does: publish its records, gossip, contact seeds, detect copies of itself
//	full_*.go        what a full repository adds: run Raft, answer queries and watchers, lead, remove and expire members
//	partial_*.go     what a partial repository adds: fetch names, cache and watch them, refresh and expire the cache
//	shared_*.go      the records that the group owns: how they are changed, kept by every member, and given back
//	protocol*.go     the requests between members
//	admission*.go    which members are blocked, and what is refused them
//	exclusions*.go   name clashes, forced removals and withdrawals
//	snapshot.go, tracker.go, view.go, loop.go   the snapshot, the answers made from it, and what the loops share
package repository
