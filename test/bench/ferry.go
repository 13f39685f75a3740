package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ferrymq/ferry/client"
)

const (
	ferryQueue       = "BENCH"
	defineFerryQueue = "DEFINE QLOCAL(BENCH) MAXDEPTH(999999999)"
)

func (b *bench) startFerry(ctx context.Context, d *deployment, nodes layout) error {
	d.library, d.stopSignal = goAMQP{d}, syscall.SIGTERM
	if nodes == replicated {
		return b.startFerryGroup(ctx, d)
	}
	if nodes == throughMember {
		return b.startFerryCluster(ctx, d)
	}
	if nodes == encrypted {
		if err := b.issueCertificates(ctx, d); err != nil {
			return err
		}
	}
	if nodes != twoNodes {
		script := []string{defineFerryQueue}
		for i := range b.subscribers {
			name := subscriber(ferry, i)
			script = append(script, "DEFINE QLOCAL("+name+")", fmt.Sprintf("DEFINE SUB(%s) TOPICSTR('prices') DEST(%[1]s)", name))
		}
		_, err := b.startQueueManager(ctx, d, "QM1", script...)
		d.from = d.to
		return err
	}
	port, err := b.startQueueManager(ctx, d, "QM2", defineFerryQueue, "DEFINE CHANNEL(QM1.QM2) CHLTYPE(RCVR)")
	if err != nil {
		return err
	}
	d.from = d.to
	_, err = b.startQueueManager(ctx, d, "QM1",
		"DEFINE QLOCAL(QM2) USAGE(XMITQ) MAXDEPTH(999999999)",
		"DEFINE QREMOTE(BENCH) RNAME(BENCH) RQMNAME(QM2)",
		fmt.Sprintf("DEFINE CHANNEL(QM1.QM2) CHLTYPE(SDR) CONNAME('127.0.0.1(%d)') XMITQ(QM2)", port),
		"START CHANNEL(QM1.QM2)")
	return err
}

// startFerryCluster has the producers use the queue's only instance, and the consumers the other member.
func (b *bench) startFerryCluster(ctx context.Context, d *deployment) error {
	port, err := b.startQueueManager(ctx, d, "QM2", "ALTER QMGR REPOS(BENCH)", "DEFINE CHANNEL(TO.QM2) CHLTYPE(CLUSRCVR) CLUSTER(BENCH)")
	if err != nil {
		return err
	}
	d.from = d.to
	repository := d.admin
	_, err = b.startQueueManager(ctx, d, "QM1",
		"DEFINE CHANNEL(TO.QM1) CHLTYPE(CLUSRCVR) CLUSTER(BENCH)",
		fmt.Sprintf("DEFINE CHANNEL(TO.QM2) CHLTYPE(CLUSSDR) CONNAME('127.0.0.1(%d)') CLUSTER(BENCH)", port),
		defineFerryQueue+" CLUSTER(BENCH) DEFBIND(NOTFIXED)")
	if err != nil {
		return err
	}
	return d.last().await(ctx, func() error {
		result, err := repository.MQSC(ctx, "DISPLAY QCLUSTER(BENCH)")
		if err == nil && result.Reason != 0 {
			err = errors.New("the full repository does not know the queue")
		}
		return err
	})
}

// startQueueManager returns the new node's port for channels.
func (b *bench) startQueueManager(ctx context.Context, d *deployment, name string, script ...string) (port int, err error) {
	port, hcl := freePort(), ""
	if d.caFile != "" {
		hcl = fmt.Sprintf("tls { directory = %q }", filepath.Dir(d.caFile))
	}
	if err := b.startNode(d, name, port, hcl); err != nil {
		return 0, err
	}
	if err := d.last().await(ctx, func() error { return d.mqsc(ctx, "PING QMGR") }); err != nil {
		return 0, err
	}
	return port, d.mqsc(ctx, script...)
}

// startNode makes a new node the one that the deployment sends to.
func (b *bench) startNode(d *deployment, name string, port int, hcl string) (err error) {
	config := client.Config{URL: loopback(freePort())}
	d.to = endpoint("amqp", nil, freePort(), ferryQueue)
	if d.caFile != "" {
		d.to.URL.Scheme = "amqps"
		if config.TLS, err = client.LoadTLS(d.caFile, "", ""); err != nil {
			return err
		}
	}
	if d.admin, err = client.New(config); err != nil {
		return err
	}
	node := &process{env: append(os.Environ(), b.ferryEnv...)}
	if node.dir, err = os.MkdirTemp(d.dir, name); err != nil {
		return err
	}
	node.line = []string{b.ferry, "serve", "--name", name, "--data", "data", "--listen", loopback(port), "--http", config.URL, "--amqp", d.to.URL.Host}
	if hcl != "" {
		node.line, err = append(node.line, "--config", "node.hcl"), os.WriteFile(filepath.Join(node.dir, "node.hcl"), []byte(hcl), 0o600)
	}
	log.Printf("%s serves HTTP on %s, and logs to %s", name, config.URL, node.logPath())
	return cmp.Or(err, d.start(node))
}

func (b *bench) issueCertificates(ctx context.Context, d *deployment) error {
	dir := filepath.Join(d.dir, "tls")
	d.caFile = filepath.Join(dir, "ca.pem")
	return cmp.Or(b.runTool(ctx, nil, b.client, "tls", "init", "--dir", dir), b.runTool(ctx, nil, b.client, "tls", "node", "QM1", "--dir", dir))
}

func (d *deployment) mqsc(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		if _, err := d.admin.Exec(ctx, command); err != nil {
			return fmt.Errorf("%s: %w", command, err)
		}
	}
	return nil
}
