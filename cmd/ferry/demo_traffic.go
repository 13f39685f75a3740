package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/wake"
)

// The traffic has queues of its own, so that the user's messages on ORDERS are the only ones there.
const (
	demoPicking     = "PICKING"
	demoNewPayments = "NEW.PAYMENTS"
	demoPayments    = "PAYMENTS"
	demoInvoices    = "INVOICES"
	demoTicker      = "TICKER"

	demoHostTrafficScript = `DEFINE QLOCAL(PICKING) DESCR('Orders that wait for the warehouse')
DEFINE QLOCAL(PAYMENTS) CLUSTER(DEMO) DEFBIND(NOTFIXED) DESCR('Payments from the shop')
DEFINE QLOCAL(INVOICES) DESCR('Invoices that wait for the accounts')
DEFINE QLOCAL(TICKER) DESCR('Changes of prices')
`
	demoEastTrafficScript = `DEFINE TOPIC(PRICES) TOPICSTR('prices') CLUSTER(DEMO) DESCR('What the goods cost')
DEFINE SUB(FRUIT.PRICES) TOPICSTR('prices/fruit/#') DEST(TICKER)
`
	demoWestTrafficScript = `DEFINE SUB(ALL.PRICES) TOPICSTR('prices/#') DEST(TICKER)
`
	// The doctor advises a third full repository.
	demoGatewayTrafficScript = `ALTER QMGR REPOS(DEMO)
`
	demoShopTrafficScript = `DEFINE QREMOTE(NEW.PAYMENTS) RNAME(PAYMENTS) RQMNAME(ANYWHERE) XMITQ(GATEWAY)
`
)

const (
	// demoExpiry keeps what piles up behind a stopped channel or a disabled queue well below the default MAXDEPTH.
	demoExpiry = 5 * time.Minute
	// demoInvoiceBacklog is about how many invoices wait on each host.
	demoInvoiceBacklog = 20
	demoRetryPause     = 3 * time.Second
)

// demoApplication runs until ctx ends or something fails.
type demoApplication func(ctx context.Context, c *client.Client) error

// startTraffic moves the demonstration's orders off the cluster queue, where they have no consumer, and starts the applications.
func (c *demoCluster) startTraffic(ctx context.Context) (stop func(), err error) {
	if err := c.prepareTraffic(ctx); err != nil {
		return nil, err
	}
	applications := background.Start()
	start := func(node *demoNode, name string, run demoApplication) {
		applications.Go(func(ctx context.Context) {
			keepRunning(ctx, client.Config{URL: node.client.URL(), Application: name}, run)
		})
	}
	start(&c.shop, "checkout", takePayments)
	start(&c.east, "pricing", publishPrices)
	for _, node := range c.hosts() {
		start(node, "billing", billPayments)
		start(node, "accounts", fileInvoices)
		start(node, "ticker", followPrices)
	}
	return applications.Stop, nil
}

func (c *demoCluster) prepareTraffic(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, demoTimeout)
	defer cancel()
	for node, script := range map[*demoNode]string{
		&c.east: demoHostTrafficScript + demoEastTrafficScript, &c.west: demoHostTrafficScript + demoWestTrafficScript,
		&c.gateway: demoGatewayTrafficScript, &c.shop: demoShopTrafficScript,
	} {
		if err := node.run(ctx, script); err != nil {
			return err
		}
	}
	for _, node := range c.hosts() {
		if _, err := node.client.Move(ctx, demoQueue, demoPicking, client.MoveOptions{}); err != nil {
			return err
		}
		invoices := make([]client.Message, demoInvoiceBacklog)
		for i := range invoices {
			invoices[i] = invoiceFor(randomPayment())
		}
		if _, err := node.client.Put(ctx, demoInvoices, client.PutOptions{Expiry: demoExpiry}, invoices...); err != nil {
			return err
		}
	}
	if _, err := c.east.client.Publish(ctx, "shop/opening-hours", client.PublishOptions{Retain: true}, client.Text("Monday to Saturday, 8:00 to 20:00")); err != nil {
		return fmt.Errorf("publish on %s: %w", c.east.name, err)
	}
	return awaitEach(ctx, append(c.hosts(), &c.gateway), (*demoNode).hasSettled, "the cluster has not settled")
}

func (n *demoNode) hasSettled(ctx context.Context) (bool, error) {
	cluster, err := n.client.Cluster(ctx, demoClusterName)
	return len(cluster.Warnings) == 0, err
}

// keepRunning reports no failure, since the user is invited to stop, disable and delete things. Each run has a new client, so
// that an application comes back after STOP CONN.
func keepRunning(ctx context.Context, config client.Config, run demoApplication) {
	for ctx.Err() == nil {
		if c, err := client.New(config); err == nil {
			_ = run(ctx, c)
		}
		wake.Sleep(ctx, demoRetryPause)
	}
}

// repeat calls step at a rate, in calls a second, that may vary.
func repeat(ctx context.Context, rate func() float64, step func() error) error {
	for ctx.Err() == nil {
		if err := step(); err != nil {
			return err
		}
		wake.Sleep(ctx, time.Duration((0.5+rand.Float64())/rate()*float64(time.Second)))
	}
	return nil
}

// wave rises and falls between -1 and 1.
func wave(period time.Duration) float64 {
	return math.Sin(2 * math.Pi * float64(time.Now().UnixNano()%int64(period)) / float64(period))
}

func takePayments(ctx context.Context, c *client.Client) error {
	rate := func() float64 { return 4.5 + 2*wave(70*time.Second) + 1.5*wave(11*time.Minute) }
	return repeat(ctx, rate, func() error {
		_, err := c.Put(ctx, demoNewPayments, client.PutOptions{Expiry: demoExpiry}, randomPayment().message())
		return err
	})
}

// consumeOwn leaves the user's messages where they are.
func consumeOwn(ctx context.Context, c *client.Client, queue string, handle client.Handler) error {
	return c.Consume(ctx, queue, client.ConsumeOptions{Selector: demoSelector, OnError: func(error) {}}, handle)
}

func billPayments(ctx context.Context, c *client.Client) error {
	return consumeOwn(ctx, c, demoPayments, func(ctx context.Context, m client.Message) error {
		if p, valid := parsePayment(m); valid && p.Method == "invoice" {
			// If INVOICES refuses it, the payments still flow.
			_, _ = c.Put(ctx, demoInvoices, client.PutOptions{Expiry: demoExpiry}, invoiceFor(p))
		}
		return nil
	})
}

// fileInvoices leaves a backlog that grows and shrinks, so that there are messages to look at.
func fileInvoices(ctx context.Context, c *client.Client) error {
	return repeat(ctx, func() float64 { return 0.5 }, func() error {
		depth, err := c.Depth(ctx, demoInvoices, client.DepthOptions{})
		if excess := depth.Total - demoInvoiceBacklog - int(6*wave(3*time.Minute)); err == nil && excess > 0 {
			_, err = c.Get(ctx, demoInvoices, client.GetOptions{Max: min(excess, 3), Selector: demoSelector})
		}
		return err
	})
}

func publishPrices(ctx context.Context, c *client.Client) error {
	return repeat(ctx, func() float64 { return 1.2 + 0.6*wave(2*time.Minute) }, func() error {
		topic, price := randomPrice()
		_, err := c.Publish(ctx, topic, client.PublishOptions{Retain: true, Expiry: demoExpiry}, price)
		return err
	})
}

func followPrices(ctx context.Context, c *client.Client) error {
	return consumeOwn(ctx, c, demoTicker, func(context.Context, client.Message) error { return nil })
}
