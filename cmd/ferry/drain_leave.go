package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

type drainFlags struct {
	clientFlags
	timeout           time.Duration
	ignoreUnreachable bool
}

func (f *drainFlags) add(command *cobra.Command) *cobra.Command {
	f.registerRetry(command)
	command.Flags().DurationVar(&f.timeout, "timeout", 0, "stop waiting after this long; the drain continues")
	command.Flags().BoolVar(&f.ignoreUnreachable, "ignore-unreachable", false, "do not wait for other members that are unreachable")
	return command
}

func newDrainCommand() *cobra.Command {
	var flags drainFlags
	command := newMemberCommand(&flags.clientFlags, "drain [MEMBER]", "Move a member's messages away, and wait until it is safe to stop", func(command *cobra.Command, m membership) error {
		ignoredUnreachable, err := flags.drain(command, m)
		switch {
		case err != nil || flags.json:
		case ignoredUnreachable:
			fmt.Fprintf(command.OutOrStdout(), "%s is drained as far as the members that answer can tell. 'ferry resume %[1]s' ends the drain.\n", m.member)
		default:
			fmt.Fprintf(command.OutOrStdout(), "%s is safe to stop. 'ferry resume %[1]s' ends the drain.\n", m.member)
		}
		return err
	})
	command.Long = `Suspend a member, make the producers that are bound to it bind again, and move the messages of its
cluster queues, and the connections of the applications that the cluster balances, to other members.
The command ends when no message, bound handle or batch in doubt remains, and names the consumers
that cannot move. The drain lasts until 'ferry resume', across restarts, even if the command is interrupted.`
	return flags.add(command)
}

func newLeaveCommand() *cobra.Command {
	var flags drainFlags
	command := newMemberCommand(&flags.clientFlags, "leave [MEMBER]", "Drain a member, and remove it from the cluster permanently", func(command *cobra.Command, m membership) error {
		return m.inEach(command, "has left", func(ctx context.Context, cluster, member string) error {
			// Try first, so that a refusal that a drain would not fix comes before any drain.
			if err := m.Leave(ctx, cluster, member, flags.ignoreUnreachable); !hasReason(err, reason.ObjectInUse) {
				return err
			}
			remaining := m
			remaining.clusters = m.clusters[slices.Index(m.clusters, cluster):]
			if _, err := flags.drain(command, remaining); err != nil {
				return err
			}
			return m.Leave(ctx, cluster, member, flags.ignoreUnreachable)
		})
	})
	return flags.add(command)
}

func hasReason(err error, code reason.Code) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && reason.Code(refusal.Reason) == code
}

const drainPoll = 300 * time.Millisecond

// drain returns when the member is drained in all its clusters. It reports whether any unreachable member was ignored.
func (f *drainFlags) drain(command *cobra.Command, m membership) (ignoredUnreachable bool, err error) {
	ctx, began := command.Context(), time.Now()
	states := make([]client.Drain, len(m.clusters))
	var shown string
	var lastAnswer time.Time
	for ask := m.StartDrain; ; ask = m.Drain {
		for i, cluster := range m.clusters {
			state, err := ask(ctx, cluster, m.member)
			switch {
			case err == nil:
				states[i], lastAnswer = state, time.Now()
			case lastAnswer.IsZero() || states[i].Member == "":
				return false, err
			case hasReason(err, reason.HostNotAvailable) && time.Since(lastAnswer) < f.retryFor:
				states[i].Blockers = []client.Blocker{{Text: m.member + " does not answer"}}
			default:
				return false, fmt.Errorf("%w. The drain goes on until 'ferry resume %s'", err, m.member)
			}
			if !states[i].Draining {
				return false, fmt.Errorf("somebody has resumed %s in cluster %s", m.member, cluster)
			}
		}
		done := !slices.ContainsFunc(states, f.isBlocked)
		if progress := describeDrains(states, done); progress != shown {
			shown = progress
			if err := f.show(command, states, progress); err != nil {
				return false, err
			}
		}
		if done {
			return slices.ContainsFunc(states, func(state client.Drain) bool { return !state.Safe }), nil
		}
		interrupted := !wake.Sleep(ctx, min(drainPoll+time.Since(began)/20, 2*time.Second))
		if interrupted || f.timeout > 0 && time.Since(began) >= f.timeout {
			return false, fmt.Errorf("%s is not safe to stop yet. The drain goes on until 'ferry resume %[1]s'", m.member)
		}
	}
}

func (f *drainFlags) isBlocked(state client.Drain) bool {
	return slices.ContainsFunc(state.Blockers, func(b client.Blocker) bool { return b.Kind != client.BlockerUnreachable || !f.ignoreUnreachable })
}

func (f *drainFlags) show(command *cobra.Command, states []client.Drain, progress string) error {
	if !f.json {
		_, err := fmt.Fprint(command.ErrOrStderr(), progress)
		return err
	}
	for _, state := range states {
		if err := printJSON(command.OutOrStdout(), state); err != nil {
			return err
		}
	}
	return nil
}

func describeDrains(states []client.Drain, done bool) string {
	var text strings.Builder
	for _, state := range states {
		printf(&text, "Draining %s in cluster %s: %d moved, %d left\n", state.Member, state.Cluster, state.Moved, state.Remaining)
		for _, blocker := range state.Blockers {
			printf(&text, "  - %s\n", blocker.Text)
		}
		if done {
			for _, note := range state.Notes {
				printf(&text, "  Note: %s\n", note)
			}
		}
	}
	return text.String()
}
