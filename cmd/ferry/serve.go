package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/broker"
)

func newServeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run one queue manager",
		Long:  "Run one queue manager until it is interrupted. A flag overrides the configuration file, which SIGHUP reloads.",
		Example: `  ferry serve
  ferry serve --name QM2 --listen 127.0.0.1:1415 --http 127.0.0.1:9081 --amqp 127.0.0.1:5673
  ferry serve --config node.hcl`,
		Args: cobra.NoArgs,
	}
	path := command.Flags().String("config", "", "an HCL `file` that describes the node, or a directory of them")
	addNodeFlags(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		var config broker.Config
		var warnings []string
		var err error
		if command.Flags().Changed("config") {
			if config, warnings, err = broker.ReadConfig(*path); err != nil {
				return err
			}
		}
		if err := overrideNode(&config, command.Flags()); err != nil {
			return err
		}
		log := &logWriter{out: command.ErrOrStderr()}
		defer log.flush(2 * time.Second)
		config.Logger = hclog.New(&hclog.LoggerOptions{Level: cmp.Or(config.LogLevel, hclog.Info), Output: log})
		for _, warning := range warnings {
			config.Logger.Warn(warning)
		}
		paceCollector()
		return serve(command.Context(), config)
	}
	return command
}

// addNodeFlags adds the flags that override a configuration file.
func addNodeFlags(flags *pflag.FlagSet) {
	flags.String("name", broker.DefaultName, "the queue manager's `name`")
	flags.String("data", "", "the data `directory` (default ferry-data/NAME)")
	flags.String("listen", broker.DefaultListen, "the `address` for other queue managers")
	flags.String("advertise", "", "the `address` that other queue managers dial (default the listen address)")
	flags.String("http", broker.DefaultHTTP, "the `address` of the HTTP API")
	flags.String("amqp", broker.DefaultAMQP, "the `address` for AMQP 1.0 clients, or off")
	flags.Bool("insecure", false, "allow addresses beyond loopback without TLS and users, where anybody who can connect may do anything")
	flags.String("log-level", "info", "the `level` of the log: trace, debug, info, warn, error or off")
}

func overrideNode(config *broker.Config, flags *pflag.FlagSet) (err error) {
	texts := map[string]*string{
		"name": &config.Name, "data": &config.DataDir, "listen": &config.Listen, "advertise": &config.Advertise,
		"http": &config.HTTP, "amqp": &config.AMQP,
	}
	flags.Visit(func(flag *pflag.Flag) {
		switch text := flag.Value.String(); {
		case text == "": // An unset shell variable must not quietly choose another queue manager's data.
			err = fmt.Errorf("--%s is empty: give it a value, or leave it out", flag.Name)
		case flag.Name == "insecure":
			config.Insecure = text == "true"
		case flag.Name == "log-level":
			config.LogLevel = hclog.LevelFromString(text)
			if config.LogLevel == hclog.NoLevel {
				err = fmt.Errorf("--log-level takes trace, debug, info, warn, error or off, not %q", text)
			}
		case texts[flag.Name] != nil:
			*texts[flag.Name] = text
		}
	})
	return err
}

// serve runs the queue manager until it is told to end or fails.
func serve(ctx context.Context, config broker.Config) error {
	hangUp := make(chan os.Signal, 1)
	signal.Notify(hangUp, syscall.SIGHUP)
	node, err := broker.Start(config)
	if err != nil {
		return err
	}
	for {
		select {
		case <-hangUp:
			_, _ = node.Reload() // It logs its outcome.
		case <-ctx.Done():
			config.Logger.Info("queue manager is ending")
			return node.Close()
		case <-node.Failed():
			return fmt.Errorf("the queue manager has stopped: %w", node.Close())
		}
	}
}
