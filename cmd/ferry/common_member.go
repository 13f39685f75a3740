package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// membership is the member that a command is about, and the clusters in which to act.
type membership struct {
	*client.Client
	member   string
	clusters []string
	json     bool
}

// newMemberCommand makes a command that acts on one member of a cluster.
func newMemberCommand(flags *clientFlags, use, short string, run func(*cobra.Command, membership) error) *cobra.Command {
	var cluster string
	command := &cobra.Command{
		Use: use, Short: short, Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			// An unset shell variable must not make the command act on another member, or on all clusters.
			if len(args) == 1 && args[0] == "" || command.Flags().Changed("cluster") && cluster == "" {
				return usageError(command, errors.New("a name is empty: give it, or leave it out"))
			}
			m, err := flags.findMembership(command, append(args, "")[0], cluster)
			if err == nil {
				err = run(command, m)
			}
			return advise(err)
		},
	}
	flags.register(command)
	command.Flags().StringVar(&cluster, "cluster", "", "the cluster's `name` (default all that the member is in)")
	return command
}

// findMembership connects. A blank member is the queue manager at --url, and a blank cluster stands for all of the member's.
func (f *clientFlags) findMembership(command *cobra.Command, member, cluster string) (m membership, err error) {
	m.member, m.json = member, f.json
	if m.Client, err = f.connectWithRetry(command); err != nil {
		return m, err
	}
	if member == "" {
		own, err := m.QMgr(command.Context())
		if err != nil {
			return m, err
		}
		m.member = own.Name
	}
	if cluster != "" {
		m.clusters = []string{cluster}
		return m, nil
	}
	clusters, err := m.findClusters(command.Context(), f.memberIsLost)
	for _, cluster := range clusters {
		m.clusters = append(m.clusters, cluster.Name)
	}
	if err == nil && len(clusters) == 0 {
		err = fmt.Errorf("%s is in no cluster", m.member)
	}
	return m, err
}

// findClusters asks the member for its clusters. If it is down or removed, the queue manager at --url lists its own.
// A lost member is not asked, because it may be in the wrong hands, and a relayed call can carry a login.
func (m membership) findClusters(ctx context.Context, isLost bool) ([]client.Cluster, error) {
	if !isLost {
		clusters, err := m.For(m.member).Clusters(ctx)
		if err == nil || hasReason(err, reason.NotAuthorized) {
			return clusters, err
		}
	}
	clusters, err := m.Clusters(ctx)
	listing := slices.DeleteFunc(slices.Clone(clusters), func(cluster client.Cluster) bool {
		return !slices.ContainsFunc(cluster.Members, func(member client.Member) bool { return member.Name == m.member || member.QMID == m.member })
	})
	if isLost && len(listing) > 0 {
		return listing, err
	}
	return clusters, err
}

type memberDone struct {
	Member  string `json:"member"`
	Cluster string `json:"cluster"`
	Done    string `json:"done"`
}

// inEach calls act for each cluster, and prints what was done.
func (m membership) inEach(command *cobra.Command, done string, act func(ctx context.Context, cluster, member string) error) error {
	for _, cluster := range m.clusters {
		if err := act(command.Context(), cluster, m.member); err != nil {
			return err
		}
		if !m.json {
			fmt.Fprintf(command.ErrOrStderr(), "%s %s cluster %s.\n", m.member, done, cluster)
		} else if err := printJSON(command.OutOrStdout(), memberDone{m.member, cluster, command.Name()}); err != nil {
			return err
		}
	}
	return nil
}
