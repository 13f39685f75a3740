package balance

import (
	"cmp"
	"context"
	"encoding/json"
	"math/rand/v2"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/repository"
)

// note is what a member advertises. It changes only with the member's configuration.
type note struct {
	URLs []string `json:"urls"` // One for each instance.
	// Machine is its host name, if a URL is on loopback, and so means something only there.
	Machine string `json:"machine,omitempty"`
}

// member is another member that takes part. A member of an older release, or one that takes no clients, has no note.
type member struct {
	peer.Member
	note
	down, suspended bool
}

func machineName() string {
	name, _ := os.Hostname()
	return name
}

func isLoopback(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback())
}

func scheme(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Scheme
}

func (b *Balancer) ownNote() string {
	if b.URL == "" {
		return ""
	}
	own := note{URLs: []string{b.URL}}
	if b.StandbyURLs != nil {
		own.URLs = slices.DeleteFunc(append(own.URLs, b.StandbyURLs()...), func(address string) bool { return address == "" })
		slices.Sort(own.URLs)
	}
	if slices.ContainsFunc(own.URLs, isLoopback) {
		own.Machine = b.machine
	}
	text, _ := json.Marshal(own) // It holds only strings.
	return string(text)
}

// updateMembers advertises this member in the clusters that balance, and reads the other members' notes. It reports
// whether it should be called again although nothing changes.
func (b *Balancer) updateMembers(ctx context.Context) (again bool) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	all := make(map[string][]member)
	for _, cluster := range b.Clusters.Connected() {
		own := ""
		if len(b.Patterns(cluster)) > 0 {
			own = b.ownNote()
			notes, err := b.Clusters.ClientAddresses(ctx, cluster)
			all[cluster] = membersOf(cluster, notes)
			if err != nil {
				all[cluster] = (*b.members.Load())[cluster]
			}
			again = again || err != nil || b.StandbyURLs != nil // Nothing tells of a standby's first answer.
		}
		if err := b.Clusters.AdvertiseClientAddresses(cluster, own); err != nil {
			again = true
		}
	}
	b.members.Store(&all)
	return again
}

func membersOf(cluster string, notes []repository.Instance) (members []member) {
	for _, in := range notes {
		m := member{Member: peer.MemberOf(cluster, in.Member), down: in.Member.Liveness == repository.Down, suspended: in.Member.Suspended}
		if !in.Member.Self && json.Unmarshal([]byte(in.Note), &m.note) == nil {
			members = append(members, m)
		}
	}
	return members
}

// reachable reports whether a client can be given one of a member's URLs. A loopback address is for a client on the
// member's own machine, and a client's TLS is neither dropped nor newly demanded.
func (b *Balancer) reachable(client netip.Addr, address, machine string) bool {
	return scheme(address) == scheme(b.URL) && (!isLoopback(address) || client.IsLoopback() && machine == b.machine)
}

// Welcome is how to answer a client that has just connected.
type Welcome struct {
	Listed bool // Its connection may be moved.
	// Others are the other members' URLs, best first. Only a listed application is told them.
	Others []string
	// Member and URL are set if the client is on its way to another member, and Own is then this member's URL.
	Member, URL, Own string
	// Refused says that this member is stopping, so the client should try another.
	Refused bool
}

// Welcome may wait for the other members, if the application is listed. Set steer for a client that may come here
// although it was redirected elsewhere.
func (b *Balancer) Welcome(client Client, steer bool) (w Welcome) {
	cluster := b.clusterOf(client.Application)
	if cluster == "" {
		return w
	}
	w.Listed = true
	members := b.admitting(cluster, client.Login)
	// Each client has an order of its own, so that those of a member that fails do not all go to the same one.
	rand.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	slices.SortStableFunc(members, func(x, y member) int { return cmp.Compare(x.rank(), y.rank()) })
	for _, m := range members {
		for _, address := range m.URLs {
			if b.reachable(client.Login.Address, address, m.Machine) {
				w.Others = append(w.Others, address)
			}
		}
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if m := b.latestMove(client.ID, time.Now()); steer && m != nil && m.To != b.QMgr.QMID() && m.sendsOn(time.Now()) {
		w.Member, w.URL, w.Own = m.Member, m.URL, b.URL
	}
	w.Refused = b.stopping.Load() && w.URL == ""
	return w
}

func (m member) rank() int {
	switch {
	case m.down:
		return 2
	case m.suspended:
		return 1
	}
	return 0
}
