package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
)

// exitProblems is the exit code if the doctor finds problems. Code 1 means that it could not look.
const exitProblems = 10

func newDoctorCommand() *cobra.Command {
	var flags clientFlags
	var options client.DoctorOptions
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check every member for common problems, and say how to fix them",
		Long:  "Check the queue manager and all members of its clusters for common problems.\nThe exit code is 10 if there are any.",
		Args:  cobra.NoArgs,
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
			diagnosis, err := c.Doctor(command.Context(), options)
			if err != nil {
				return err
			}
			text := inColumns(printDiagnosis, diagnosis)
			return cmp.Or(flags.print(command, diagnosis, text), exitIf(len(diagnosis.Findings) > 0, exitProblems))
		}),
	}
	flags.registerWithMember(command)
	command.Flags().BoolVar(&options.Local, "local", false, "check only this queue manager")
	command.Flags().DurationVar(&options.Age, "age", 0, "report messages that have waited this long for a channel, even if it shows no error (default 1m)")
	return command
}

func printDiagnosis(w io.Writer, diagnosis client.Diagnosis) {
	for _, finding := range diagnosis.Findings {
		fmt.Fprintf(w, "On %s:\n  %s\n\n", shortList(finding.QMgrs), finding.Text)
	}
	fmt.Fprintf(w, "Examined %s, and found %s.\n", shortList(diagnosis.Examined), mqtext.Count(len(diagnosis.Findings), "problem"))
}
