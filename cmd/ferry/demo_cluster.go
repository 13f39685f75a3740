package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// The names that the demo's scripts define.
const (
	demoClusterName = "DEMO"
	demoEntrance    = "NEW.ORDERS"
	demoQueue       = "ORDERS"
)

// The scripts have one command on each line. {SELF} is the queue manager's name. {EAST} and {GATEWAY} are the CONNAMEs
// of those queue managers.
const (
	demoEventsScript = `ALTER QMGR PERFMEV(ENABLED) CHLEV(ENABLED) AUTHOREV(ENABLED) SSLEV(ENABLED) CONFIGEV(ENABLED)
`
	demoHostScript = `ALTER QMGR REPOS(DEMO)
DEFINE CHANNEL(DEMO.{SELF}) CHLTYPE(CLUSRCVR) CLUSTER(DEMO)
DEFINE QLOCAL(ORDERS) CLUSTER(DEMO) DEFBIND(NOTFIXED) QDPHIEV(ENABLED) QDPLOEV(ENABLED)
`
	demoSeedScript = `DEFINE CHANNEL(DEMO.EAST) CHLTYPE(CLUSSDR) CLUSTER(DEMO) CONNAME('{EAST}')
`
	demoGatewayScript = `DEFINE CHANNEL(DEMO.GATEWAY) CHLTYPE(CLUSRCVR) CLUSTER(DEMO)
DEFINE QREMOTE(ANYWHERE) DESCR('Lets the cluster choose the queue manager')
DEFINE CHANNEL(SHOP.GATEWAY) CHLTYPE(RCVR)
`
	demoShopScript = `DEFINE QLOCAL(GATEWAY) USAGE(XMITQ)
DEFINE QREMOTE(NEW.ORDERS) RNAME(ORDERS) RQMNAME(ANYWHERE) XMITQ(GATEWAY)
DEFINE CHANNEL(SHOP.GATEWAY) CHLTYPE(SDR) XMITQ(GATEWAY) CONNAME('{GATEWAY}')
START CHANNEL(SHOP.GATEWAY)
`
)

type demoNode struct {
	name, role, script string

	broker *broker.Broker
	client *client.Client
}

// demoCluster is a cluster of three, and one queue manager outside it.
type demoCluster struct {
	dir                       string
	shop, gateway, east, west demoNode
}

func (c *demoCluster) all() []*demoNode   { return []*demoNode{&c.shop, &c.gateway, &c.east, &c.west} }
func (c *demoCluster) hosts() []*demoNode { return []*demoNode{&c.east, &c.west} }

func startDemoCluster() (*demoCluster, error) {
	dir, err := os.MkdirTemp("", "ferry-demo-")
	if err != nil {
		return nil, err
	}
	const hostRole = "a full repository, with an instance of the queue " + demoQueue
	c := &demoCluster{
		dir:     dir,
		shop:    demoNode{name: "SHOP", role: "outside the cluster; knows only GATEWAY", script: demoShopScript},
		gateway: demoNode{name: "GATEWAY", role: "the way into the cluster; spreads the messages over it", script: demoGatewayScript + demoSeedScript},
		east:    demoNode{name: "EAST", role: hostRole, script: demoHostScript},
		west:    demoNode{name: "WEST", role: hostRole, script: demoSeedScript + demoHostScript},
	}
	for _, node := range c.all() {
		node.broker, err = broker.Start(broker.Config{Name: node.name, DataDir: filepath.Join(dir, node.name), Listen: "127.0.0.1:0", HTTP: "127.0.0.1:0"})
		if err == nil {
			node.client, err = client.New(client.Config{URL: "http://" + node.broker.HTTPAddr()})
		}
		if err != nil {
			return nil, errors.Join(err, c.close())
		}
	}
	return c, nil
}

func (c *demoCluster) close() error {
	var failures error
	for _, node := range c.all() {
		if node.broker != nil {
			failures = errors.Join(failures, node.broker.Close())
		}
	}
	return errors.Join(failures, os.RemoveAll(c.dir))
}

// form runs the scripts, and waits until both full repositories know every member and queue.
func (c *demoCluster) form(ctx context.Context) error {
	for _, node := range []*demoNode{&c.east, &c.west, &c.gateway, &c.shop} {
		script := strings.NewReplacer(
			"{SELF}", node.name,
			"{EAST}", object.FormatConnName(c.east.broker.Addr()),
			"{GATEWAY}", object.FormatConnName(c.gateway.broker.Addr()),
		).Replace(demoEventsScript + node.script)
		if err := node.run(ctx, script); err != nil {
			return err
		}
	}
	return awaitEach(ctx, c.hosts(), (*demoNode).knowsCluster, "the cluster has not formed")
}

// send puts the messages, and returns when none is in transit any more.
func (c *demoCluster) send(ctx context.Context, bodies []string) error {
	messages := make([]client.Message, len(bodies))
	for i, body := range bodies {
		messages[i] = client.Text(body)
	}
	if _, err := c.shop.client.Put(ctx, demoEntrance, client.PutOptions{}, messages...); err != nil {
		return err
	}
	// A message leaves one queue only after it is on the next, so looking in the order of travel misses none.
	return awaitEach(ctx, []*demoNode{&c.shop, &c.gateway}, (*demoNode).isEmpty, "messages are still on their way")
}

// awaitEach waits for one node after another to be ready. problem says what is wrong if ctx ends first.
func awaitEach(ctx context.Context, nodes []*demoNode, isReady func(*demoNode, context.Context) (bool, error), problem string) error {
	for len(nodes) > 0 {
		ready, err := isReady(nodes[0], ctx)
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("%s: %w", problem, ctx.Err())
		case err != nil:
			return err
		case ready:
			nodes = nodes[1:]
		default:
			time.Sleep(10 * time.Millisecond)
		}
	}
	return nil
}

func (n *demoNode) isEmpty(ctx context.Context) (bool, error) {
	status, err := n.client.Status(ctx)
	return status.Messages == 0, err
}

func (n *demoNode) run(ctx context.Context, script string) error {
	for command := range strings.Lines(script) {
		if _, err := n.client.Exec(ctx, command); err != nil {
			return fmt.Errorf("%s on %s: %w", strings.TrimSpace(command), n.name, err)
		}
	}
	return nil
}

func (n *demoNode) knowsCluster(ctx context.Context) (bool, error) {
	cluster, err := n.client.Cluster(ctx, demoClusterName)
	if err != nil {
		return false, err
	}
	up := slices.DeleteFunc(cluster.Members, func(m client.Member) bool { return m.Liveness != "up" })
	instances, err := n.client.ClusterQueues(ctx, demoClusterName)
	return len(up) == 3 && len(instances) == 2, err
}

func (n *demoNode) browse(ctx context.Context) ([]string, error) {
	page, err := n.client.Browse(ctx, demoQueue, client.BrowseOptions{Max: client.MaxBatch})
	var bodies []string
	for _, message := range page.Messages {
		bodies = append(bodies, string(message.Body))
	}
	return bodies, err
}
