package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/client"
)

// badUsage is a mistake in the command line.
type badUsage struct{ error }

func usageError(command *cobra.Command, err error) error {
	return badUsage{fmt.Errorf("%w; see '%s --help'", err, command.CommandPath())}
}

// checkArguments refuses, with the given advice, the arguments that valid does not accept.
func checkArguments(advice string, valid func(args []string) bool) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if !valid(args) {
			return usageError(command, errors.New(advice))
		}
		return nil
	}
}

func noArguments(advice string) cobra.PositionalArgs {
	return checkArguments(advice, func(args []string) bool { return len(args) == 0 })
}

func oneArgument(advice string) cobra.PositionalArgs {
	return checkArguments(advice, func(args []string) bool { return len(args) == 1 && args[0] != "" })
}

var oneQueue = oneArgument("name one queue")

// checkNotEmpty refuses flags that are given with an empty value. That is usually an unset shell variable, which must
// not silently widen a selection or choose a default.
func checkNotEmpty(command *cobra.Command, names ...string) error {
	for _, name := range names {
		flag := command.Flag(name)
		_, isList := flag.Value.(pflag.SliceValue)
		if text := flag.Value.String(); flag.Changed && (text == "" || isList && text == "[]") {
			return fmt.Errorf("--%s is empty: give it a value, or leave it out", name)
		}
	}
	return nil
}

// openFileOrStdin opens the named file, or returns stdin if the name is -.
func openFileOrStdin(stdin io.Reader, name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(stdin), nil
	}
	return os.Open(name)
}

type idFlag struct{ id *client.ID }

func (f idFlag) Set(text string) error { return f.id.UnmarshalText([]byte(text)) }
func (f idFlag) Type() string          { return "id" }

func (f idFlag) String() string {
	if *f.id == (client.ID{}) {
		return ""
	}
	return f.id.String()
}
