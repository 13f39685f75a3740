package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func newTxCommand() *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use:   "tx",
		Short: "List distributed transactions that are in doubt, and resolve them",
		Args:  cobra.NoArgs,
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
			all, err := c.Transactions(command.Context())
			if err != nil {
				return err
			}
			return flags.print(command, all, inColumns(printTransactions, all))
		}),
	}
	flags.registerWithMember(command)
	command.AddCommand(
		newDecisionCommand("commit", "Commit a prepared branch without waiting for its transaction manager"),
		newDecisionCommand("rollback", "Roll a branch back without waiting for its transaction manager"),
		newDecisionCommand("forget", "Forget a manual decision that the transaction manager will never ask about, or a unit that waits for a lost database"),
	)
	return command
}

func printTransactions(w io.Writer, all client.Transactions) {
	age := func(since time.Time) time.Duration { return time.Since(since).Truncate(time.Second) }
	if len(all.Branches) > 0 {
		fmt.Fprintln(w, "STATE\tAGE\tMESSAGES\tUSER\tXID")
	}
	for _, b := range all.Branches {
		printf(w, "%s\t%v\t%d\t%s\t%s\n", b.State, age(b.Since), b.Messages, cmp.Or(b.User, "-"), b.XID)
	}
	for _, d := range all.Decisions {
		printf(w, "Unit %s was committed %v ago, and waits for %s.\n", d.Unit, age(d.Since), strings.Join(d.Awaited, " and "))
	}
	for _, d := range all.Databases {
		printf(w, "%s\n", cmp.Or(d.Error, "Database "+d.Name+" answers."))
		if d.Settling > 0 {
			printf(w, "Its last %d commits are watched for a few seconds more.\n", d.Settling)
		}
	}
	if len(all.Branches)+len(all.Decisions) == 0 {
		fmt.Fprintln(w, "Nothing is in doubt.")
	}
}

func newDecisionCommand(verb, short string) *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use: verb + " XID", Short: short, Args: cobra.ExactArgs(1),
		Long: short + ".\nA decision that differs from the other participants' leaves them inconsistent: look at those first.",
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, args []string) (err error) {
			if verb == "forget" && !strings.Contains(args[0], ".") { // It names a unit, not a branch.
				return c.ForgetDecision(command.Context(), args[0])
			}
			status := client.BranchStatus{State: "forgotten"}
			if err := status.XID.UnmarshalText([]byte(args[0])); err != nil {
				return err
			}
			if branch := c.Branch(status.XID); verb == "forget" {
				err = branch.Forget(command.Context())
			} else {
				status, err = branch.Decide(command.Context(), verb == "commit")
			}
			if err != nil {
				return err
			}
			return flags.print(command, status, fmt.Sprintf("Branch %s is now %s.\n", status.XID, status.State))
		}),
	}
	flags.registerWithMember(command)
	return command
}
