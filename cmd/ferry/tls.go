package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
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
  ferry tls user alice
  ferry tls revoke alice
  ferry tls request QM1 --host mq1.example.com --subject OU=Messaging --subject O=Example`,
	}
	dir := command.PersistentFlags().String("dir", "tls", "the authority's `directory`")
	command.AddCommand(newIssueCommand(dir, true), newIssueCommand(dir, false), newRequestCommand(dir), newRevokeCommand(dir), newGossipKeyCommand(dir))
	command.AddCommand(&cobra.Command{
		Use: "init", Short: "Create a certificate authority and a gossip key", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := certs.Init(*dir); err != nil {
				return err
			}
			printf(command.OutOrStdout(), "Made an authority in %s. Keep ca.key there, and off the nodes.\nNext: ferry tls node NAME --host HOST\n", *dir)
			return nil
		},
	})
	return command
}

func registerNodeFlags(command *cobra.Command, r *certs.Request) {
	command.Flags().BoolVar(&r.Full, "full", false, "allow the queue manager to be a full repository; a renewal keeps that, unless it is given --full=false")
	command.Flags().StringSliceVar(&r.Hosts, "host", nil, "the host `names` and IP addresses by which applications reach it; a renewal keeps the earlier ones")
	command.Flags().StringSliceVar(&r.DropHosts, "drop-host", nil, "the earlier host `names` and IP addresses that a renewal is to leave out")
}

// completeRequest adds the holder's name to what the flags have set.
func completeRequest(command *cobra.Command, r *certs.Request, name string) error {
	r.Name, r.DropFull = name, command.Flags().Changed("full") && !r.Full
	if name == "" {
		return usageError(command, errors.New("give a name"))
	}
	if r.QMgr {
		return object.ValidateName(object.QMgr, name)
	}
	return nil
}

func printKept(out io.Writer, kept certs.Kept) {
	if len(kept.Hosts) > 0 {
		printf(out, "Kept from the earlier certificate: --host %s (--drop-host leaves one out)\n", strings.Join(kept.Hosts, ","))
	}
	if kept.Full {
		printf(out, "Kept from the earlier certificate: --full (--full=false leaves it out)\n")
	}
}

func newIssueCommand(dir *string, forNode bool) *cobra.Command {
	request := certs.Request{QMgr: forNode}
	command := &cobra.Command{Use: "user NAME", Short: "Create or renew a user's client certificate", Args: cobra.ExactArgs(1)}
	days := command.Flags().Int("days", 730, "how many `days` the certificate is valid")
	if forNode {
		command.Use, command.Short = "node NAME", "Create or renew a queue manager's certificate"
		registerNodeFlags(command, &request)
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		const mostDays = 3650
		if *days < 1 || *days > mostDays {
			return usageError(command, fmt.Errorf("give --days from 1 to %d", mostDays))
		}
		request.Lifetime = time.Duration(*days) * 24 * time.Hour
		if err := completeRequest(command, &request, args[0]); err != nil {
			return err
		}
		issued, err := certs.Issue(*dir, request)
		if err != nil {
			return err
		}
		out := command.OutOrStdout()
		printKept(out, issued.Kept)
		if issued.Shortened {
			printf(out, "The certificate is valid only until %s, when its authority expires. Replace the authority before then.\n", certs.Moment(issued.Expires))
		} else {
			printf(out, "The certificate is valid until %s.\n", certs.Moment(issued.Expires))
		}
		if !forNode {
			printf(out, "Give each node's file a block user %q {}, and connect with:\n  --ca %s --cert %s --key %s\n", request.Name, issued.CA, issued.Certificate, issued.Key)
			return nil
		}
		printf(out, "Copy these to the directory tls beside the node's file, and give that a block tls {}:\n  %s\n  %s\n  %s\n  %s\n",
			issued.CA, issued.GossipKeys, issued.Key, issued.Certificate)
		if issued.HasRevocations {
			printf(out, "  %s\n", issued.Revocations())
		}
		return nil
	}
	return command
}

func newRequestCommand(dir *string) *cobra.Command {
	var request certs.Request
	command := &cobra.Command{Use: "request NAME", Short: "Write a key and a signing request for a company's authority", Args: cobra.ExactArgs(1)}
	registerNodeFlags(command, &request)
	forUser := command.Flags().Bool("for-user", false, "ask for a user's client certificate, and not a queue manager's")
	subject := command.Flags().StringArray("subject", nil, "add an `attribute`, such as O=Example, to the subject; a renewal without any keeps the earlier subject")
	for _, flag := range []string{"full", "host", "drop-host"} {
		command.MarkFlagsMutuallyExclusive("for-user", flag)
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		request.QMgr = !*forUser
		if err := completeRequest(command, &request, args[0]); err != nil {
			return err
		}
		made, err := certs.WriteRequest(*dir, request, *subject)
		if err != nil {
			return err
		}
		out := command.OutOrStdout()
		printKept(out, made.Kept)
		if !made.NewKey {
			printf(out, "The request is for the key in %s. If that may be known to others, make a new one in another --dir.\n", made.Key)
		}
		printf(out, "Have the authority sign %s, for %s.\nSave the certificate, followed by any intermediates, as %s, and the authority's own as %s.\n",
			made.Path, made.Subject.String(), made.Certificate, made.CA)
		printRoleAdvice(out, request, made)
		return nil
	}
	return command
}

func printRoleAdvice(out io.Writer, request certs.Request, made certs.Requested) {
	if !request.QMgr {
		printf(out, "The certificate logs in only where it matches users in the tls block.\n")
		return
	}
	printf(out, "It must allow both server and client authentication. All members share one gossip key, from: ferry tls gossip-key init\n")
	switch {
	case made.Marked:
	case request.Full:
		printf(out, "In every node's tls block, full_repositories must match its subject.\n")
	default:
		printf(out, "In every node's tls block, queue_managers must match its subject.\n")
	}
	if len(request.DropHosts) > 0 {
		printf(out, "A running node takes it once dropped_hosts in its tls block has %s.\n", strings.Join(request.DropHosts, ", "))
	}
}

func newRevokeCommand(dir *string) *cobra.Command {
	command := &cobra.Command{Use: "revoke NAME", Short: "Revoke every certificate that a queue manager or user has been given so far", Args: cobra.ExactArgs(1)}
	force := command.Flags().Bool("force", false, "revoke a name even if the directory has no certificate of it")
	command.RunE = func(command *cobra.Command, args []string) error {
		revoked, err := certs.Revoke(*dir, args[0], *force)
		if errors.Is(err, certs.ErrUnknownHolder) {
			return fmt.Errorf("%w: check the name, in which letter case counts, or add --force if its files were moved away", err)
		}
		if err != nil {
			return err
		}
		out := command.OutOrStdout()
		printf(out, "Revoked every certificate issued to %s so far. One that is issued later is valid.\n", args[0])
		printf(out, "Copy %s to the directory tls of every node. Each ends the holder's connections within seconds.\n", revoked.Path)
		if revoked.MayBeQMgr {
			printf(out, "A revoked queue manager still has the gossip key, with which it can report members as up or down: replace that, "+
				"beginning with 'ferry tls gossip-key add'.\nIf it is gone for good, also run: ferry force-remove %s\n", args[0])
		} else {
			printf(out, "The user's password and tokens, if there are any, still log in: remove them from the nodes' files.\n")
		}
		return nil
	}
	return command
}

func newGossipKeyCommand(dir *string) *cobra.Command {
	const first = "init"
	next := map[certs.RotationStep]string{
		certs.AddKey: "then run: ferry tls gossip-key switch", certs.SwitchKey: "then run: ferry tls gossip-key retire", certs.RetireKey: "and the rotation is done",
	}
	return &cobra.Command{
		Use:       "gossip-key init|add|switch|retire",
		Short:     "Create a gossip key without an authority, or take one of the three steps that replace it",
		ValidArgs: []string{first, string(certs.AddKey), string(certs.SwitchKey), string(certs.RetireKey)},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(command *cobra.Command, args []string) error {
			if args[0] == first {
				path, err := certs.InitGossipKey(*dir)
				if err == nil {
					printf(command.OutOrStdout(), "Copy %s to every node.\n", path)
				}
				return err
			}
			step := certs.RotationStep(args[0])
			path, err := certs.RotateGossipKey(*dir, step)
			if err == nil {
				printf(command.OutOrStdout(), "Copy %s to every node, wait until each logs that it has reloaded, %s\n", path, next[step])
			}
			return err
		},
	}
}
