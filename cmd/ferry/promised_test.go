package main

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/test/promised"
)

func TestPromisedCommandsAndFlagsRemain(t *testing.T) {
	var names []string
	var walk func(*cobra.Command)
	walk = func(command *cobra.Command) {
		names = append(names, command.CommandPath())
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			names = append(names, command.CommandPath()+" --"+flag.Name)
			if flag.Shorthand != "" {
				names = append(names, command.CommandPath()+" -"+flag.Shorthand)
			}
		})
		for _, sub := range command.Commands() {
			walk(sub)
		}
	}
	walk(newRootCommand())
	promised.Check(t, "commands", names)
}
