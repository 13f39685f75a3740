package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

func newTLSCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "tls",
		Short: "Create a certificate authority, certificates and gossip keys",
		Example: `  ferry tls init
  ferry tls node QM1 --full --host mq1.example.com
  ferry tls user alice`,
	}
	dir := command.PersistentFlags().String("dir", "tls", "the authority's `directory`")
	command.AddCommand(newIssueCommand(dir, true), newIssueCommand(dir, false), newGossipKeyCommand(dir), &cobra.Command{
		Use: "init", Short: "Create a certificate authority and a gossip key", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := certs.Init(*dir); err != nil {
				return err
			}
			fmt.Fprintf(command.OutOrStdout(), "Made an authority in %s. Keep ca.key there, and off the nodes.\nNext: ferry tls node NAME --host HOST\n", *dir)
			return nil
		},
	})
	return command
}

func newIssueCommand(dir *string, forNode bool) *cobra.Command {
	request := certs.Request{QMgr: forNode}
	command := &cobra.Command{Use: "user NAME", Short: "Create or renew a user's client certificate", Args: cobra.ExactArgs(1)}
	days := command.Flags().Int("days", 730, "how many `days` the certificate is valid")
	if forNode {
		command.Use, command.Short = "node NAME", "Create or renew a queue manager's certificate"
		command.Flags().BoolVar(&request.Full, "full", false, "allow the queue manager to be a full repository")
		command.Flags().StringSliceVar(&request.Hosts, "host", nil, "the host `names` and IP addresses by which applications reach it, besides loopback")
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		const mostDays = 3650
		request.Name, request.Lifetime = args[0], time.Duration(*days)*24*time.Hour
		if *days < 1 || *days > mostDays || request.Name == "" {
			return usageError(command, fmt.Errorf("give a name, and --days from 1 to %d", mostDays))
		}
		if err := object.ValidateName(object.QMgr, request.Name); err != nil && forNode {
			return err
		}
		files, err := certs.Issue(*dir, request)
		if err != nil {
			return err
		}
		if out := command.OutOrStdout(); forNode {
			fmt.Fprintf(out, "Copy these to the directory tls beside the node's file, and give that a block tls {}:\n  %s\n  %s\n  %s\n  %s\n",
				files.CA, files.GossipKeys, files.Certificate, files.Key)
		} else {
			fmt.Fprintf(out, "Give each node's file a block user %q {}, and connect with:\n  --ca %s --cert %s --key %s\n", request.Name, files.CA, files.Certificate, files.Key)
		}
		return nil
	}
	return command
}

func newGossipKeyCommand(dir *string) *cobra.Command {
	next := map[certs.RotationStep]string{
		certs.AddKey: "then run: ferry tls gossip-key switch", certs.SwitchKey: "then run: ferry tls gossip-key retire", certs.RetireKey: "and the rotation is done",
	}
	return &cobra.Command{
		Use:       "gossip-key add|switch|retire",
		Short:     "Take one of the three steps that replace the gossip key",
		ValidArgs: []string{string(certs.AddKey), string(certs.SwitchKey), string(certs.RetireKey)},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(command *cobra.Command, args []string) error {
			step := certs.RotationStep(args[0])
			path, err := certs.RotateGossipKey(*dir, step)
			if err == nil {
				fmt.Fprintf(command.OutOrStdout(), "Copy %s to every node, wait until each logs that it has reloaded, %s\n", path, next[step])
			}
			return err
		},
	}
}
