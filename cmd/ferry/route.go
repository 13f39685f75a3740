package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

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
		fmt.Fprintf(w, "On %s, %s\n", hop.QMgr, hop.Address)
		candidates := hop.Candidates
		for _, step := range hop.Steps {
			// Print the candidates before the steps that follow from the choice, which begin with "it".
			if strings.HasPrefix(step, "it ") {
				printCandidates(w, candidates)
				candidates = nil
			}
			fmt.Fprintf(w, "  %s\n", step)
		}
		printCandidates(w, candidates)
		if hop.Error != "" {
			fmt.Fprintf(w, "  Stops here: %s\n", hop.Error)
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
		fmt.Fprintf(w, "    %s\t%s\t%s\n", c.QMgr, way, result)
	}
}
