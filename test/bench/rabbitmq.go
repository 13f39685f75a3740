package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/loadgen"
)

const rabbitMQConfig = `listeners.tcp.1 = %s
distribution.listener.interface = 127.0.0.1
definitions.import_backend = local_filesystem
definitions.local.path = %s
definitions.skip_if_unchanged = true
`

// A node that imports definitions makes no default user or virtual host.
const rabbitMQDefinitions = `{
  "vhosts": [{"name": "/"}],
  "users": [{"name": "guest", "password": "guest", "tags": []}],
  "permissions": [{"user": "guest", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}],
  "queues": [{"name": "bench", "vhost": "/", "durable": true, "auto_delete": false, "arguments": {"x-queue-type": "quorum"}}%s],
  "exchanges": [{"name": "prices", "vhost": "/", "type": "fanout", "durable": true, "auto_delete": false, "arguments": {}}],
  "bindings": [%s],
  "parameters": [%s]
}`

const rabbitMQShovel = `{"component": "shovel", "vhost": "/", "name": "hop", "value": {
  "src-uri": "amqp://", "src-queue": "bench", "src-predeclared": true,
  "dest-uri": %q, "dest-queue": "bench", "dest-predeclared": true,
  "ack-mode": "on-confirm"}}`

func (b *bench) startRabbitMQ(ctx context.Context, d *deployment, nodes layout) error {
	d.library = goAMQP{d}
	// The deployment has its own port mapper, as a child: left to itself, Erlang starts a daemon that nobody stops.
	epmdPort := freePort()
	bin := filepath.Join(b.rabbitMQDir, "bin")
	env := []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + d.dir, "LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + strconv.Itoa(epmdPort),
		// While it boots, RabbitMQ also starts short-lived nodes and opens a socket for syslog.
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} -syslog protocol {rfc3164,udp,[{ip,{127,0,0,1}}]}",
	}
	epmd := &process{dir: d.dir, line: []string{filepath.Join(bin, "epmd")}, env: env}
	if err := d.start(epmd); err != nil {
		return err
	}
	if err := epmd.await(ctx, func() error { return checkListening(loopback(epmdPort)) }); err != nil {
		return err
	}
	if err := b.startRabbitMQNode(ctx, d, env, "", ""); err != nil {
		return err
	}
	d.from = d.to
	switch nodes {
	case twoNodes:
		return b.startRabbitMQNode(ctx, d, env, fmt.Sprintf(rabbitMQShovel, d.from.URL), "")
	case replicated:
		return b.growRabbitMQ(ctx, d, env)
	}
	return nil
}

// growRabbitMQ adds nodes to the first one's cluster and queue. The clients stay with the first, which leads the queue.
func (b *bench) growRabbitMQ(ctx context.Context, d *deployment, env []string) error {
	const discovery = "cluster_formation.peer_discovery_backend = classic_config\n" +
		"cluster_formation.classic_config.nodes.1 = rabbit1@localhost\ncluster_formation.classic_config.nodes.2 = %s\n"
	queues := func(args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, filepath.Join(b.rabbitMQDir, "lib", "rabbitmq", "sbin", "rabbitmq-queues"), append([]string{"-n", "rabbit1@localhost"}, args...)...)
		cmd.Env, cmd.Dir = env, d.dir
		output, err := cmd.CombinedOutput()
		if err != nil {
			err = fmt.Errorf("%w: %s", err, output)
		}
		return string(output), err
	}
	for range instances - 1 {
		name := fmt.Sprint("rabbit", len(d.processes), "@localhost")
		if err := b.startRabbitMQNode(ctx, d, env, "", fmt.Sprintf(discovery, name)); err != nil {
			return err
		} else if _, err := queues("add_member", "bench", name, "--membership", "voter"); err != nil {
			return err
		}
	}
	d.to = d.from
	status, err := queues("quorum_status", "bench")
	if err == nil && (strings.Count(status, " voter ") != instances || !regexp.MustCompile(`rabbit1@localhost.* leader `).MatchString(status)) {
		return fmt.Errorf("the queue is not led by the first of %d voters: %s", instances, status)
	}
	return err
}

// startRabbitMQNode makes a new node the one that the deployment sends to.
func (b *bench) startRabbitMQNode(ctx context.Context, d *deployment, env []string, shovel, more string) error {
	name := fmt.Sprint("rabbit", len(d.processes))
	dir := filepath.Join(d.dir, name)
	d.to = endpoint("amqp", url.UserPassword("guest", "guest"), freePort(), "/queues/bench")
	plugins := "[]."
	if shovel != "" {
		plugins = "[rabbitmq_shovel]."
	}
	queues, bindings := rabbitMQFanOut(b.subscribers)
	err := errors.Join(os.Mkdir(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "rabbitmq.conf"), fmt.Appendf(nil, rabbitMQConfig+"%s", d.to.URL.Host, filepath.Join(dir, "definitions.json"), more), 0o600),
		os.WriteFile(filepath.Join(dir, "definitions.json"), fmt.Appendf(nil, rabbitMQDefinitions, queues, bindings, shovel), 0o600),
		os.WriteFile(filepath.Join(dir, "enabled_plugins"), []byte(plugins), 0o600))
	if err != nil {
		return err
	}
	node := &process{dir: dir, line: []string{filepath.Join(b.rabbitMQDir, "lib", "rabbitmq", "sbin", "rabbitmq-server")}}
	node.env = append([]string{
		"RABBITMQ_NODENAME=" + name + "@localhost", "RABBITMQ_DIST_PORT=" + strconv.Itoa(freePort()),
		"RABBITMQ_CONFIG_FILE=" + filepath.Join(dir, "rabbitmq.conf"), "RABBITMQ_ENABLED_PLUGINS_FILE=" + filepath.Join(dir, "enabled_plugins"),
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(dir, "data"), "RABBITMQ_LOG_BASE=" + dir, "RABBITMQ_LOGS=-",
		"RUNNING_UNDER_SYSTEMD=true", // The script then becomes the Erlang machine, so a signal reaches that.
	}, env...)
	if err := d.start(node); err != nil {
		return err
	}
	return node.await(ctx, func() error {
		_, err := generate(ctx, loadgen.Config{From: d.to, Consumers: 1, Prefetch: 1, Tracker: loadgen.NewTracker(0, bodySize)})
		return err
	})
}

func checkListening(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
