package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"text/tabwriter"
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

// statusPage collects the text of a status, and the warnings to print at its end.
type statusPage struct {
	bytes.Buffer
	warnings []string
}

func statusText(status client.Status) string {
	page := &statusPage{warnings: status.Warnings}
	fmt.Fprintf(page, "Queue manager %s, Ferry %s, up %s\n", status.Name, status.Version, max(time.Since(status.Started), 0).Round(time.Second))
	fmt.Fprintf(page, "QMID %s\n", status.QMID)
	if status.AMQP != "" {
		fmt.Fprintf(page, "AMQP clients connect to %s\n", status.AMQP)
	}
	if status.Replication != nil {
		fmt.Fprintln(page)
		page.instances(*status.Replication)
	}
	page.queues(status)
	page.channels(status.Channels)
	for _, cluster := range status.Clusters {
		page.cluster(cluster)
	}
	page.list("Differences from the configuration file", status.Drift)
	page.list("Warnings", page.warnings)
	return printable(page.String())
}

func (p *statusPage) table(heading string, rows []string) {
	if len(rows) == 0 {
		return
	}
	columns := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	for _, row := range append([]string{heading}, rows...) {
		fmt.Fprintln(columns, "  "+row)
	}
	_ = columns.Flush() // Writing to a buffer cannot fail.
}

func (p *statusPage) list(heading string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(p, "\n%s\n  - %s\n", heading, strings.Join(items, "\n  - "))
	}
}

func (p *statusPage) queues(status client.Status) {
	fmt.Fprintf(p, "\n%s on %d local queues\n", messageCount(status.Messages), status.LocalQueues)
	var rows []string
	for _, q := range status.Deepest {
		rows = append(rows, fmt.Sprintf("%s\t%d\t%d\t%s", q.Name, q.Depth, q.MaxDepth, time.Duration(q.OldestAgeSeconds)*time.Second))
	}
	p.table("QUEUE\tDEPTH\tMAXDEPTH\tOLDEST", rows)
}

func (p *statusPage) channels(channels []client.ChannelStatus) {
	if len(channels) == 0 {
		return
	}
	fmt.Fprintln(p, "\nChannels")
	var rows []string
	for _, c := range channels {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%d\t%d", c.Name, c.Type, c.State, cmp.Or(c.Partner, c.ConnName, "-"), c.Messages, c.Waiting))
		if c.LastError != "" {
			p.warnings = append(p.warnings, fmt.Sprintf("channel %s is %s: %s", c.Name, c.State, c.LastError))
		}
	}
	p.table("CHANNEL\tTYPE\tSTATE\tPARTNER\tMESSAGES\tWAITING", rows)
}

func (p *statusPage) cluster(cluster client.Cluster) {
	role := cluster.Role + " repository"
	if cluster.Role == "none" {
		role = "not a member"
	}
	role += describeSuspension(cluster.Suspended, cluster.Draining)
	fmt.Fprintf(p, "\nCluster %s: %s\n", cluster.Name, role)
	if raft := cluster.Raft; raft != nil {
		fmt.Fprintf(p, "  Raft %s; leader %s; voters %s\n", raft.State, cmp.Or(raft.Leader, "none"), voterNames(raft.Voters))
	}
	var rows []string
	for _, m := range cluster.Members {
		state, address := m.Liveness+describeSuspension(m.Suspended, m.Draining), "-"
		if len(m.Receivers) > 0 {
			address = m.Receivers[0].ConnName
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s", m.Name, m.Role, state, address))
	}
	p.table("MEMBER\tREPOSITORY\tSTATE\tADDRESS", rows)
	for _, warning := range cluster.Warnings {
		p.warnings = append(p.warnings, fmt.Sprintf("cluster %s: %s", cluster.Name, warning))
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
