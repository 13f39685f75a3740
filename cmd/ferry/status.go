package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func newStatusCommand() *cobra.Command {
	var flags clientFlags
	var wait time.Duration
	command := &cobra.Command{
		Use:   "status",
		Short: "Show a summary of the queue manager and its clusters",
		Args:  noArguments("this takes no arguments: --url chooses the queue manager"),
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
			status, err := awaitStatus(command.Context(), c, wait)
			if err != nil {
				return err
			}
			return flags.print(command, status, statusText(status))
		}),
	}
	flags.registerWithMember(command)
	command.Flags().DurationVar(&wait, "wait", 0, "first wait up to this long for the queue manager to answer, and for its clusters to have its definitions")
	return command
}

func awaitStatus(ctx context.Context, c *client.Client, wait time.Duration) (client.Status, error) {
	for deadline := time.Now().Add(wait); ; time.Sleep(50 * time.Millisecond) {
		status, err := c.Status(ctx)
		if at := slices.IndexFunc(status.Clusters, func(cluster client.Cluster) bool { return cluster.Unpublished > 0 }); at >= 0 && wait > 0 {
			err = fmt.Errorf("cluster %s does not have the definitions of %s yet: see 'ferry status'", status.Clusters[at].Name, status.Name)
		}
		refusal, _ := errors.AsType[*client.Error](err)
		if err == nil || refusal != nil && refusal.Status != http.StatusServiceUnavailable || ctx.Err() != nil || time.Now().After(deadline) {
			return status, err
		}
	}
}

func statusText(status client.Status) string {
	warnings := status.Warnings
	if last := status.LastReload; last.Error != "" {
		cause := strings.ReplaceAll(last.Error, "\n", "; ")
		warnings = append(warnings, fmt.Sprintf("the last reload, at %s, failed: %s", last.At.Format(time.RFC3339), cause))
	}
	for _, c := range status.Channels {
		if c.LastError != "" {
			warnings = append(warnings, fmt.Sprintf("channel %s is %s: %s", c.Name, c.State, c.LastError))
		}
	}
	for _, cluster := range status.Clusters {
		for _, warning := range cluster.Warnings {
			warnings = append(warnings, fmt.Sprintf("cluster %s: %s", cluster.Name, warning))
		}
	}
	return inColumns(printStatus, status) + listText("Differences from the configuration file", status.Drift) + listText("Warnings", warnings)
}

func printStatus(w io.Writer, status client.Status) {
	printf(w, "Queue manager %s, Ferry %s, up %s\n", status.Name, status.Version, max(time.Since(status.Started), 0).Round(time.Second))
	printf(w, "QMID %s\n", status.QMID)
	if status.AMQP != "" {
		printf(w, "AMQP clients connect to %s\n", status.AMQP)
	}
	if status.Replication != nil {
		fmt.Fprintln(w)
		printInstances(w, *status.Replication)
	}

	printf(w, "\n%s on %d local queues\n", messageCount(status.Messages), status.LocalQueues)
	if len(status.Deepest) > 0 {
		fmt.Fprintln(w, "  QUEUE\tDEPTH\tMAXDEPTH\tOLDEST")
	}
	for _, q := range status.Deepest {
		printf(w, "  %s\t%d\t%d\t%s\n", q.Name, q.Depth, q.MaxDepth, time.Duration(q.OldestAgeSeconds)*time.Second)
	}

	if len(status.Channels) > 0 {
		fmt.Fprintln(w, "\nChannels\n  CHANNEL\tTYPE\tSTATE\tPARTNER\tMESSAGES\tWAITING")
	}
	for _, c := range status.Channels {
		printf(w, "  %s\t%s\t%s\t%s\t%d\t%d\n", c.Name, c.Type, c.State, cmp.Or(c.Partner, c.ConnName, "-"), c.Messages, c.Waiting)
	}

	for _, cluster := range status.Clusters {
		printCluster(w, cluster)
	}
}

func printCluster(w io.Writer, cluster client.Cluster) {
	role := cluster.Role + " repository"
	if cluster.Role == "none" {
		role = "not a member"
	}
	role += describeSuspension(cluster.Suspended, cluster.Draining)
	printf(w, "\nCluster %s: %s\n", cluster.Name, role)
	if raft := cluster.Raft; raft != nil {
		printf(w, "  Raft %s; leader %s; voters %s\n", raft.State, cmp.Or(raft.Leader, "none"), voterNames(raft.Voters))
	}
	printShared(w, cluster.Shared)
	if len(cluster.Members) > 0 {
		fmt.Fprintln(w, "  MEMBER\tREPOSITORY\tSTATE\tADDRESS")
	}
	for _, m := range cluster.Members {
		state, address := m.Liveness+describeSuspension(m.Suspended, m.Draining), "-"
		if len(m.Receivers) > 0 {
			address = m.Receivers[0].ConnName
		}
		printf(w, "  %s\t%s\t%s\t%s\n", m.Name, m.Role, state, address)
	}
}

func describeSuspension(suspended, draining bool) string {
	switch {
	case draining:
		return ", suspended and draining"
	case suspended:
		return ", suspended"
	}
	return ""
}

func voterNames(voters []client.Voter) string {
	names := make([]string, len(voters))
	for i, voter := range voters {
		names[i] = strings.TrimSuffix(voter.Name+"/"+voter.Instance, "/")
		if !voter.Voting {
			names[i] += " (catching up)"
		}
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}
