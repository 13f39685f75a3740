package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferrymq/ferry/cmd/ferry/loadgen"
)

const (
	natsStream  = "bench" // Also its subject, and its consumer.
	natsConfig  = "listen: %q\njetstream {\n  store_dir: data\n  sync_interval: always\n}\n"
	natsCluster = "server_name: \"%d\"\ncluster {\n  name: bench\n  listen: 127.0.0.1:%d\n  routes: [nats://127.0.0.1:%d, nats://127.0.0.1:%d, nats://127.0.0.1:%d]\n}\n"
)

func (b *bench) startNATS(ctx context.Context, d *deployment, nodes layout) error {
	count, routes := 1, []int{freePort(), freePort(), freePort()}
	if nodes == replicated {
		count = instances
	}
	for i := range count {
		d.to = endpoint("nats", nil, freePort(), natsStream)
		d.endpoints = append(d.endpoints, d.to)
		server := &process{dir: filepath.Join(d.dir, strconv.Itoa(i)), line: []string{filepath.Join(b.natsDir, "nats-server"), "--config", "nats.conf"}}
		config := fmt.Appendf(nil, natsConfig, d.to.URL.Host)
		if count > 1 {
			config = fmt.Appendf(config, natsCluster, i, routes[i], routes[0], routes[1], routes[2])
		}
		if err := cmp.Or(os.Mkdir(server.dir, 0o700), os.WriteFile(filepath.Join(server.dir, "nats.conf"), config, 0o600), d.start(server)); err != nil {
			return err
		}
	}
	library := natsGo{d}
	d.library = library
	return d.last().await(ctx, func() error { return library.define(ctx) })
}

// natsGo drives JetStream through nats.go.
type natsGo struct{ d *deployment }

type natsConn struct{ js jetstream.JetStream }

func (c natsConn) Close() error {
	defer c.js.Conn().Close()
	return c.js.Conn().Flush()
}

func (n natsGo) connect() (natsConn, error) {
	conn, err := natsgo.Connect(n.d.to.URL.String(), natsgo.NoReconnect())
	if err != nil {
		return natsConn{}, err
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
	}
	return natsConn{js}, err
}

// define also has the clients use the stream's leader.
func (n natsGo) define(ctx context.Context) error {
	c, err := n.connect()
	if err != nil {
		return err
	}
	defer c.Close()
	stream, err := c.js.CreateStream(ctx, jetstream.StreamConfig{Name: natsStream, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage, Replicas: len(n.d.endpoints)})
	if err != nil {
		return err
	}
	if cluster := stream.CachedInfo().Cluster; len(n.d.endpoints) > 1 {
		leader, err := strconv.Atoi(cluster.Leader)
		if err != nil {
			return errors.New("the stream has no leader")
		}
		n.d.to = n.d.endpoints[leader]
	}
	n.d.from = n.d.to
	// As with the others, prefetch is the only limit on what consumers hold.
	_, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: natsStream, AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: -1})
	return err
}

func (n natsGo) newSender(context.Context) (sender, error) { return n.connect() }

func (c natsConn) send(_ context.Context, body []byte) (confirmation, error) {
	future, err := c.js.PublishAsync(natsStream, body)
	return func(ctx context.Context) error {
		select {
		case <-future.Ok():
			return nil
		case err := <-future.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}, err
}

type natsReceiver struct {
	natsConn
	messages jetstream.MessagesContext
}

func (n natsGo) newReceiver(ctx context.Context) (receiver, error) {
	c, err := n.connect()
	if err != nil {
		return nil, err
	}
	r := natsReceiver{natsConn: c}
	consumer, err := c.js.Consumer(ctx, natsStream, natsStream)
	if err == nil {
		r.messages, err = consumer.Messages(jetstream.PullMaxMessages(prefetch))
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	context.AfterFunc(ctx, r.messages.Stop)
	return r, nil
}

func (r natsReceiver) receive(context.Context) ([]byte, error) {
	message, err := r.messages.Next()
	if err != nil {
		return nil, err
	}
	return message.Data(), message.Ack()
}

// checkEmpty waits, because NATS does not answer an acknowledgement, and may still be working through them.
func (n natsGo) checkEmpty(ctx context.Context, _ *loadgen.Tracker) error {
	c, err := n.connect()
	if err != nil {
		return err
	}
	defer c.Close()
	return n.d.last().await(ctx, func() error {
		stream, err := c.js.Stream(ctx, natsStream)
		if err == nil && stream.CachedInfo().State.Msgs > 0 {
			return fmt.Errorf("%d messages remain in the stream", stream.CachedInfo().State.Msgs)
		}
		return err
	})
}
