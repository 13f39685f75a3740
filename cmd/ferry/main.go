// Ferry is a clustered message broker in IBM MQ's model. This program is its server and its client.
//
// Each file is named after the commands that it holds, and a command with several files uses its name as their prefix
// (get.go, get_output.go). The common files are shared by many commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker"
)

func main() { os.Exit(run()) }

// run returns the exit code. The first SIGINT or SIGTERM cancels the command's context; a second ends the process.
func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	command, err := newRootCommand().ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	exit := exitOf(err)
	if exit.cause != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", command.CommandPath(), printableLines(err.Error()))
	}
	return exit.code
}

func init() { cobra.EnableCommandSorting = false } // The help keeps the order in which commands are added.

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "ferry",
		Short:         "A clustered message broker in IBM MQ's model",
		Version:       versionLine(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(usageError)
	addGroup(root, "Run a queue manager",
		newDemoCommand(), newServeCommand(), newValidateCommand(), newPlanCommand(), newReloadCommand())
	addGroup(root, "Define objects",
		newMQSCCommand(), newDumpCommand())
	addGroup(root, "See what is happening",
		newStatusCommand(), newQueuesCommand(), newChannelsCommand(), newMembersCommand(),
		newEventsCommand(), newDoctorCommand(), newRouteCommand(), newTraceCommand())
	addGroup(root, "Send and receive",
		newPutCommand(), newGetCommand(), newPubCommand(), newSubCommand(), newDynamicCommand(), newTriggerMonitorCommand())
	addGroup(root, "Handle stored messages",
		newBrowseCommand(), newSaveCommand(), newLoadCommand(), newMoveCommand(), newDLQCommand(), newTxCommand())
	addGroup(root, "Maintain a cluster",
		newSuspendCommand(), newResumeCommand(), newDrainCommand(), newLeaveCommand(), newForceRemoveCommand(), newReplicationCommand())
	addGroup(root, "Protect data",
		newBackupCommand(), newRestoreCommand(), newJournalCommand())
	addGroup(root, "Make certificates and logins",
		newTLSCommand(), newPasswordCommand(), newTokenCommand())
	other := addGroup(root, "Other commands", newBenchCommand(), newVersionCommand())
	root.SetHelpCommandGroupID(other)
	root.SetCompletionCommandGroupID(other)
	return root
}

// addGroup adds commands under a heading of the help, and returns the group's id.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) string {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
	return title
}

var errInterrupted = errors.New("interrupted")

// exitError ends the program with a given exit code. If cause is nil, the command has already said what is wrong.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

func exitOf(err error) *exitError {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit
	}
	return &exitError{code: 1, cause: err}
}

func exitIf(condition bool, code int) error {
	if condition {
		return &exitError{code: code}
	}
	return nil
}

func versionLine() string {
	return fmt.Sprintf("%s (%s, %s/%s)", broker.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print this program's version", Args: cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			fmt.Fprintln(command.OutOrStdout(), "ferry version", versionLine())
		},
	}
}
