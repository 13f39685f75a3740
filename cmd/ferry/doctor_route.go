package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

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
			options.Local = options.Local && !flags.everyMember // The server asks every member itself.
			diagnosis, err := c.Doctor(command.Context(), options)
			if err != nil {
				return err
			}
			text := inColumns(printDiagnosis, diagnosis)
			return cmp.Or(flags.print(command, diagnosis, text), exitIf(len(diagnosis.Findings) > 0, exitProblems))
		}),
	}
	flags.registerWithMembers(command)
	command.Flags().BoolVar(&options.Local, "local", false, "check only this queue manager")
	command.Flags().DurationVar(&options.Age, "age", 0, "report messages that have waited this long for a channel, even if it shows no error (default 1m)")
	return command
}

func printDiagnosis(w io.Writer, diagnosis client.Diagnosis) {
	for _, finding := range diagnosis.Findings {
		printf(w, "On %s:\n  %s\n\n", shortList(finding.QMgrs), finding.Text)
	}
	printf(w, "Examined %s, and found %s.\n", shortList(diagnosis.Examined), mqtext.Count(len(diagnosis.Findings), "problem"))
}

func newRouteCommand() *cobra.Command {
	var flags clientFlags
	var options client.RouteOptions
	command := &cobra.Command{
		Use:   "route QUEUE",
		Short: "Explain where the next put would go, and why",
		Long: `Explain where the next put would go: each step of name resolution, and each queue instance of a
cluster queue with the rule that excludes it, hop by hop. Nothing is put.
The exit code is 1 if the message would not arrive now.`,
		Args: oneQueue,
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			route, err := c.Route(command.Context(), args[0], options)
			if err != nil {
				return err
			}
			return cmp.Or(flags.print(command, route, inColumns(printRoute, route)), exitIf(!route.Arrives, 1))
		}),
	}
	flags.registerWithMember(command)
	command.Flags().StringVar(&options.QMgr, "qmgr", "", "the `name` of the queue manager that owns the queue")
	return command
}

func printRoute(w io.Writer, route client.Route) {
	for _, hop := range route.Hops {
		printf(w, "On %s, %s\n", hop.QMgr, hop.Address)
		candidates := hop.Candidates
		for _, step := range hop.Steps {
			// Print the candidates before the steps that follow from the choice, which begin with "it".
			if strings.HasPrefix(step, "it ") {
				printCandidates(w, candidates)
				candidates = nil
			}
			printf(w, "  %s\n", step)
		}
		printCandidates(w, candidates)
		if hop.Error != "" {
			printf(w, "  Stops here: %s\n", hop.Error)
		}
	}
}

func printCandidates(w io.Writer, candidates []client.Candidate) {
	for _, c := range candidates {
		way, result := "by "+c.Channel, fmt.Sprintf("waits its turn, with weight %d", c.Weight)
		if c.Channel == "" {
			way = "here"
		}
		if c.Chosen {
			result = fmt.Sprintf("chosen, with weight %d", c.Weight)
		} else if c.RemovedBy != "" {
			result = "removed: " + c.RemovedBy
		}
		printf(w, "    %s\t%s\t%s\n", c.QMgr, way, result)
	}
}
