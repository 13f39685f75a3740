package ferrytest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/testwait"
)

// Group is a replicated queue manager. Its instances are named a, b and so on.
type Group struct {
	Nodes []*Node
	// Via gives the port by which one instance reaches another. If it is nil, each is reached at its own Port.
	Via func(from, to int) int
	// Settings are added to each replication block.
	Settings string

	tb testing.TB
}

// NewGroup prepares the instances. They have no configuration until Configure is called.
func NewGroup(tb testing.TB, name string, instances int) *Group {
	g := &Group{tb: tb}
	for range instances {
		g.Nodes = append(g.Nodes, NewNode(tb, name))
	}
	return g
}

// InstanceName returns the name of the instance at that index of Nodes.
func InstanceName(i int) string { return string(rune('a' + i)) }

// Configure gives each instance its replication block, and the HCL.
func (g *Group) Configure(hcl string) *Group {
	for from, n := range g.Nodes {
		var instances []string
		for to, other := range g.Nodes {
			port := other.Port
			if g.Via != nil && from != to {
				port = g.Via(from, to)
			}
			instances = append(instances, fmt.Sprintf("%s = %q", InstanceName(to), Loopback(port)))
		}
		n.IsInstance = true
		n.Configure(fmt.Sprintf("%s\nreplication {\n instance = %q\n instances = { %s }\n%s}\n", hcl, InstanceName(from), strings.Join(instances, ", "), g.Settings))
	}
	return g
}

// Start runs the instances, and runs `ferry replication init` on the first.
func (g *Group) Start() *Group {
	g.tb.Helper()
	for _, n := range g.Nodes {
		n.Start()
	}
	g.Nodes[0].MustRun("", "replication", "init")
	g.AwaitHealthy()
	return g
}

// URLs lists the instances as --url takes them.
func (g *Group) URLs() string { return joinAddresses(g.Nodes, (*Node).URL) }

// ConnName lists the instances as MQSC does.
func (g *Group) ConnName() string { return joinAddresses(g.Nodes, (*Node).ConnName) }

func joinAddresses(nodes []*Node, address func(*Node) string) string {
	addresses := make([]string, len(nodes))
	for i, n := range nodes {
		addresses[i] = address(n)
	}
	return strings.Join(addresses, ",")
}

// Client returns a client of all the instances.
func (g *Group) Client() *client.Client {
	g.tb.Helper()
	config := g.Nodes[0].ClientConfig()
	config.URL = g.URLs()
	c, err := client.New(config)
	Must(g.tb, err)
	return c
}

// AwaitHealthy waits until one instance is active and all the others are standbys, and returns the active one's index.
func (g *Group) AwaitHealthy() (active int) {
	g.tb.Helper()
	testwait.Until(g.tb, func() error {
		var agreed string
		for i, n := range g.Nodes {
			status, err := n.Client().Replication(g.tb.Context())
			if err != nil {
				return err
			}
			for _, instance := range status.Instances {
				inRole := instance.Role == client.InstanceStandby || instance.Name == status.Active
				if !inRole || len(status.Warnings) > 0 || i > 0 && status.Active != agreed {
					return fmt.Errorf("the group is not healthy: %+v", status)
				}
			}
			agreed = status.Active
			if agreed == status.Instance {
				active = i
			}
		}
		return nil
	})
	return active
}
