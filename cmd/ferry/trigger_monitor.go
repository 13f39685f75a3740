package main

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqtm"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/program/launch"
	"github.com/ferrymq/ferry/internal/program/triggermonitor"
	"github.com/ferrymq/ferry/internal/wake"
)

func newTriggerMonitorCommand() *cobra.Command {
	var flags clientFlags
	var pass []string
	command := &cobra.Command{
		Use:   "trigger-monitor [INITQ]",
		Short: "Start the programs that trigger messages ask for",
		Long: `Read an initiation queue (by default ` + object.DefaultInitQ + `) until
interrupted, and start the program that each trigger message names.

The program gets the arguments in APPLICID, the trigger data (MQTMC2) as one
argument, and the arguments in ENVRDATA; no shell is involved. The monitor waits
for it unless ENVRDATA ends in &. Programs end with the monitor. They do not get
the monitor's login variables, unless --pass-env names them.

Whoever can define a process or put to the initiation queue can run any program
as this user. A monitor in the configuration file starts only what that file allows.`,
		Args: cobra.MaximumNArgs(1),
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			err := monitorTriggers(command, c, &launch.Launcher{CA: flags.authority(), Pass: pass}, append(args, object.DefaultInitQ)[0])
			if command.Context().Err() != nil {
				return nil
			}
			return err
		}),
	}
	flags.registerLogin(command)
	command.Flags().StringSliceVar(&pass, "pass-env", nil, "give the programs the login variable with this `name`, such as FERRY_TOKEN; they get none otherwise")
	return command
}

func monitorTriggers(command *cobra.Command, c *client.Client, launcher *launch.Launcher, initQ string) error {
	qmgr, err := c.WhoAmI(command.Context())
	if err != nil {
		return err
	}
	logger := hclog.New(&hclog.LoggerOptions{Output: command.ErrOrStderr()})
	launcher.URL = c.URL()
	defer launcher.Close()
	logger.Info("waiting for trigger messages", "qmgr", qmgr.QMgr, "queue", initQ)
	m := &triggermonitor.Monitor{Source: triggerSource{c, initQ, logger}, QMgr: qmgr.QMgr, Launcher: launcher, Logger: logger}
	return m.Run(command.Context())
}

// triggerSource reads an initiation queue over HTTP.
type triggerSource struct {
	*client.Client
	initQ  string
	logger hclog.Logger
}

// Next keeps trying through a restart of the queue manager, however long that takes.
func (s triggerSource) Next(ctx context.Context) (triggermonitor.Message, error) {
	for warned := false; ctx.Err() == nil; {
		// With a hold, a message is delivered again if the response is lost.
		hold, err := s.Hold(ctx, s.initQ, 0, client.GetOptions{Wait: 30 * time.Second})
		switch {
		case err == nil && len(hold.Messages) > 0:
			if err := hold.Ack(ctx); err != nil {
				s.logger.Warn("a trigger message may come twice", "error", err)
			}
			_, tentative := hold.Messages[0].Properties[mqtm.TentativeProperty]
			return triggermonitor.Message{Body: hold.Messages[0].Body, Tentative: tentative}, ctx.Err()
		case err == nil || ctx.Err() != nil:
			warned = false
			continue
		case !isTemporary(err):
			return triggermonitor.Message{}, err
		case !warned:
			warned = true
			s.logger.Warn("cannot read the initiation queue, and will keep trying", "error", err)
		}
		wake.Sleep(ctx, time.Second)
	}
	return triggermonitor.Message{}, ctx.Err()
}

func isTemporary(err error) bool {
	refusal, refused := errors.AsType[*client.Error](err)
	return !refused || refusal.Status >= 500 || errors.Is(err, client.ReasonGetInhibited)
}

func (s triggerSource) IsEmpty(ctx context.Context, name string) bool {
	queue, err := s.Queue(ctx, name)
	return err == nil && queue.Status != nil && queue.Status.Depth == 0
}
