package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqwords"
)

// exitTroubled tells a finding from a failure to look.
const exitTroubled = 10

func newDoctorCommand() *cobra.Command {
	var flags clientFlags
	var options client.DoctorOptions
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Find the usual troubles on every member, each with its cure",
		Long:  "Find the usual troubles on the queue manager and all members of its clusters.\nThe exit code is 10 if there are any.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			diagnosis, err := report(&flags, command, func(c *client.Client) (client.Diagnosis, error) { return c.Doctor(command.Context(), options) }, printDiagnosis)
			if err == nil && len(diagnosis.Findings) > 0 {
				return &exitError{code: exitTroubled}
			}
			return err
		},
	}
	flags.registerWithMember(command)
	command.Flags().BoolVar(&options.Local, "local", false, "leave the other members out")
	command.Flags().DurationVar(&options.Age, "age", 0, "how long messages may wait for a channel that shows no fault (default 1m)")
	return command
}

func printDiagnosis(w io.Writer, diagnosis client.Diagnosis) {
	for _, finding := range diagnosis.Findings {
		fmt.Fprintf(w, "On %s:\n  %s\n\n", someOf(finding.QMgrs), finding.Text)
	}
	fmt.Fprintf(w, "Examined %s, and found %s.\n", someOf(diagnosis.Examined), mqwords.Count(len(diagnosis.Findings), "trouble"))
}
