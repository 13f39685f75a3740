package balance

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// Application is how an application is spread. client.Application describes the fields.
type Application struct {
	Name, Cluster             string
	Count, Consumers, Movable int
	Balanced                  string
	Members                   []Share
}

// Share is one member's part of an application. It has the fields of client.ApplicationMember.
type Share struct {
	Name, QMID                string
	Active, Suspended         bool
	Count, Consumers, Movable int
	State                     string
}

// ConnectionStatus says whether a connection can move. It has the fields of client.ApplicationConnection.
type ConnectionStatus struct {
	Application, Cluster, ID, Address string
	Consumer                          bool
	Queues                            []string
	Movable                           bool
	Reason, Detail                    string
	FailedMoves                       int
	RetryAt                           time.Time
}

// Connections describes this member's connections, oldest first. It may ask a full repository.
func (b *Balancer) Connections(ctx context.Context) []ConnectionStatus {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var all []ConnectionStatus
	for _, c := range b.observe() {
		why := Obstaclef(NotListed, "no cluster lists its application: see ALTER CLUSTER BALANCE")
		if c.cluster != "" {
			why = b.obstacle(ctx, c.cluster, c.state)
		}
		all = append(all, b.describe(c, why))
	}
	return all
}

func (b *Balancer) describe(c observed, why *Obstacle) ConnectionStatus {
	current := b.pressureIn(c.cluster)
	b.mu.Lock()
	defer b.mu.Unlock()
	described := ConnectionStatus{
		Application: c.Application, Cluster: c.cluster, ID: c.tag, Address: c.Login.Address.String(), Consumer: c.consumer, FailedMoves: c.failures,
	}
	for _, u := range c.state.Uses {
		if u.Input {
			described.Queues = append(described.Queues, u.Queue)
		}
	}
	described.Queues = slices.Compact(slices.Sorted(slices.Values(described.Queues)))
	switch d := b.departures[c.ID]; {
	case why != nil:
	case c.moving && d != nil:
		why = Obstaclef(Moving, "it is moving to %s", d.Member)
	case c.startsAfresh(current):
	case time.Now().Before(c.retryAt):
		why, described.RetryAt = c.failure, c.retryAt
	default:
		why = c.unplaced
	}
	if described.Movable = why == nil; why != nil {
		described.Reason, described.Detail = string(why.Reason), why.Text
	}
	return described
}

// fullReport also counts the connections that could move.
func (b *Balancer) fullReport(ctx context.Context, cluster string) report {
	movable := make(map[class]int)
	for _, c := range b.Connections(ctx) {
		if c.Movable || c.Reason == string(Moving) {
			movable[class{c.Application, c.Consumer}]++
		}
	}
	closed := b.pressureIn(cluster) != evenOut
	b.mu.Lock()
	defer b.mu.Unlock()
	own := b.report(cluster, closed)
	for i, c := range own.Counts {
		own.Counts[i].Movable = movable[c.class]
	}
	return own
}

// memberReport is a member's report, which is nil if it gave none.
type memberReport struct {
	name, qmid string
	*report
}

// Applications describes every application that is connected here, and every listed one that is connected to any
// member, in order of name. It asks the other members.
func (b *Balancer) Applications(ctx context.Context) []Application {
	var all []Application
	for cluster, members := range *b.members.Load() {
		replies := b.ask(ctx, members, func(member) request { return request{Query: true} })
		var reports []memberReport
		if b.URL != "" {
			reports = append(reports, memberReport{b.QMgr.Name(), b.QMgr.QMID(), new(b.fullReport(ctx, cluster))})
		}
		for _, m := range members {
			reports = append(reports, memberReport{name: m.Name, qmid: m.QMID})
			if reply, answered := replies[m.QMID]; answered {
				reports[len(reports)-1].report = &reply
			}
		}
		all = append(all, summarize(cluster, reports)...)
	}
	unlisted := make(map[string]Share)
	for _, c := range b.observe() {
		if c.cluster == "" {
			m := unlisted[c.Application]
			m.Count++
			if c.state.Consumes {
				m.Consumers++
			}
			unlisted[c.Application] = m
		}
	}
	for name, m := range unlisted {
		m.Name, m.QMID, m.Active, m.State = b.QMgr.Name(), b.QMgr.QMID(), true, notApplicable
		all = append(all, Application{Name: name, Count: m.Count, Consumers: m.Consumers, Balanced: notApplicable, Members: []Share{m}})
	}
	slices.SortFunc(all, func(x, y Application) int {
		return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.Cluster, y.Cluster))
	})
	return all
}

const notApplicable = "NOTAPPLIC"

// summarize has a row for each member under each application that any of them has.
func summarize(cluster string, reports []memberReport) (all []Application) {
	slices.SortFunc(reports, func(x, y memberReport) int { return cmp.Compare(x.name, y.name) })
	blank := make([]Share, len(reports))
	for i, r := range reports {
		blank[i] = Share{Name: r.name, QMID: r.qmid, Active: r.report != nil, Suspended: r.report != nil && r.Closed}
	}
	rows := make(map[string][]Share)
	for i, r := range reports {
		if r.report == nil {
			continue
		}
		for _, c := range r.Counts {
			if rows[c.Application] == nil {
				rows[c.Application] = slices.Clone(blank)
			}
			m := &rows[c.Application][i]
			m.Count, m.Movable = m.Count+c.Connected, m.Movable+c.Movable
			if c.Consumer {
				m.Consumers += c.Connected
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		all = append(all, judge(Application{Name: name, Cluster: cluster, Members: rows[name]}))
	}
	return all
}

// judge adds up an application's members, and says which of them have too many connections or consumers, or too few.
func judge(a Application) Application {
	var counts, consumers []int
	for _, m := range a.Members {
		a.Count, a.Consumers, a.Movable = a.Count+m.Count, a.Consumers+m.Consumers, a.Movable+m.Movable
		if m.Active && !m.Suspended {
			counts, consumers = append(counts, m.Count), append(consumers, m.Consumers)
		}
	}
	a.Balanced = "YES"
	for i := range a.Members {
		m := &a.Members[i]
		switch {
		case !m.Active:
			m.State = "UNKNOWN"
		case m.Suspended && m.Count > 0:
			m.State = "HIGH"
		case m.Suspended:
			m.State = "OK"
		default:
			m.State = cmp.Or(compareToShare(m.Consumers, consumers), compareToShare(m.Count, counts), "OK")
		}
		if m.State == "HIGH" || m.State == "LOW" {
			a.Balanced = "NO"
		}
	}
	return a
}

// compareToShare returns "" for a count that is the average of all, rounded either way.
func compareToShare(n int, all []int) string {
	total := 0
	for _, each := range all {
		total += each
	}
	switch {
	case (n-1)*len(all) >= total:
		return "HIGH"
	case (n+1)*len(all) <= total:
		return "LOW"
	}
	return ""
}
