package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker"
)

const exitDamage = 10

func newJournalCommand() *cobra.Command {
	command := &cobra.Command{Use: "journal", Short: "Verify or salvage a stopped queue manager's data directory"}
	asJSON := command.PersistentFlags().Bool("json", false, "print JSON")
	report := func(command *cobra.Command, found broker.Examination, advice string) (err error) {
		if *asJSON {
			found.Damage = append([]string{}, found.Damage...)
			err = printJSON(command.OutOrStdout(), found)
		} else {
			printExamination(command.OutOrStdout(), found)
			fmt.Fprintln(command.OutOrStdout(), advice)
		}
		return cmp.Or(exitIf(len(found.Damage) > 0, exitDamage), err)
	}
	command.AddCommand(&cobra.Command{
		Use: "verify DIRECTORY", Short: "Read every record and message, and change nothing", Long: "Read every record and message, and the clusters' Raft stores and caches, and change nothing. The exit code is 10 if there is damage.",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			found, err := broker.Verify(args[0])
			switch {
			case err != nil:
				return err
			case found.Damage == nil:
				return report(command, found, "The journal is intact.")
			case found.Rebuildable == len(found.Damage):
				return report(command, found, "The journal is intact, and no message is lost. Check the disk. Then start as usual: the damaged cluster files are rebuilt.")
			}
			return report(command, found, "Check the disk. Then restore a backup, or run: ferry journal salvage "+args[0]+" NEW-DIRECTORY")
		},
	}, &cobra.Command{
		Use: "salvage DIRECTORY NEW-DIRECTORY", Short: "Copy all that is readable to a new data directory, and list what is not",
		Long: "Copy all that is readable to a new data directory, and list what is not. The old one is left as it is. The exit code is 10 if there was damage.",
		Args: cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			found, err := broker.Salvage(args[0], args[1])
			if err != nil {
				return err
			}
			return report(command, found, "Salvaged. Now "+howToStart(cmp.Or(found.Name, "it"), args[1]))
		},
	})
	return command
}

// howToStart says how to start a restored queue manager. It does not give a full command, because one without --config
// would start it without its users and TLS.
func howToStart(name, dataDir string) string {
	return fmt.Sprintf("start %s as before, with the same --config, and with --data %s", name, dataDir)
}

func printExamination(w io.Writer, found broker.Examination) {
	total := 0
	for _, depth := range found.Queues {
		total += depth
	}
	printf(w, "Queue manager %s has %s that can be read.\n", cmp.Or(found.Name, "(its name is lost)"), messageCount(total))
	for _, name := range slices.Sorted(maps.Keys(found.Queues)) {
		printf(w, "  %-48s %d\n", name, found.Queues[name])
	}
	for _, line := range found.Damage {
		fmt.Fprintln(w, "DAMAGE:", line)
	}
}
