package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

const (
	rabbitMQVersion = "4.2.5"
	natsVersion     = "v2.15.3"
)

// newBench builds Ferry, and installs the other brokers that are needed and missing.
func newBench(ctx context.Context, o options, needed []string) (b *bench, err error) {
	if _, err := os.Stat(filepath.Join(o.root, "cmd", "ferry")); err != nil {
		return nil, fmt.Errorf("%s is not Ferry's checkout: use 'make bench', or -root", o.root)
	}
	tools := filepath.Join(o.root, ".tools")
	b = &bench{options: o, rabbitMQDir: filepath.Join(tools, "rabbitmq-"+rabbitMQVersion), natsDir: filepath.Join(tools, "nats-"+natsVersion)}
	if slices.Contains(needed, rabbitMQ) {
		if err := b.installRabbitMQ(ctx); err != nil {
			return nil, err
		}
	}
	if slices.Contains(needed, nats) {
		if err := b.installNATS(ctx); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(o.dir, 0o777); err != nil {
		return nil, err
	}
	if b.work, err = os.MkdirTemp(o.dir, "bench-"); err != nil {
		return nil, err
	}
	b.client = filepath.Join(b.work, "ferry")
	b.ferry = cmp.Or(b.ferry, b.client)
	if err := b.runTool(ctx, nil, "go", "build", "-o", b.client, "./cmd/ferry"); err != nil {
		return nil, errors.Join(err, os.RemoveAll(b.work))
	}
	return b, nil
}

func (b *bench) installRabbitMQ(ctx context.Context) error {
	// The package's record is written last, so an interrupted installation has none.
	if records, _ := os.ReadDir(filepath.Join(b.rabbitMQDir, "conda-meta")); slices.ContainsFunc(records, isRabbitMQRecord) {
		return nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return errors.New("RabbitMQ is installed with micromamba, which is not on the PATH.\n" +
			"Install it (https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html),\n" +
			"or leave RabbitMQ out: make bench BENCH='-brokers ferry,nats'")
	}
	log.Printf("installing RabbitMQ %s in %s", rabbitMQVersion, b.rabbitMQDir)
	if err := os.RemoveAll(b.rabbitMQDir); err != nil {
		return err
	}
	return b.runTool(ctx, nil, "micromamba", "create", "--quiet", "--yes", "--prefix", b.rabbitMQDir,
		"--override-channels", "--channel", "conda-forge", "rabbitmq-server="+rabbitMQVersion)
}

func isRabbitMQRecord(entry os.DirEntry) bool {
	matches, _ := filepath.Match("rabbitmq-server-*.json", entry.Name())
	return matches
}

func (b *bench) installNATS(ctx context.Context) error {
	if _, err := os.Stat(filepath.Join(b.natsDir, "nats-server")); err == nil {
		return nil
	}
	log.Printf("installing NATS %s in %s", natsVersion, b.natsDir)
	return b.runTool(ctx, []string{"GOBIN=" + b.natsDir}, "go", "install", "github.com/nats-io/nats-server/v2@"+natsVersion)
}

func (b *bench) runTool(ctx context.Context, env []string, name string, args ...string) error {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = b.root, append(os.Environ(), env...), os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
}
