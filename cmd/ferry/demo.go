package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const (
	demoMessages = 10
	// demoTimeout ends a demo that has gone wrong.
	demoTimeout = time.Minute
)

func newDemoCommand() *cobra.Command {
	var once bool
	command := &cobra.Command{
		Use:   "demo",
		Short: "Run a small cluster and send messages through it",
		Long: `Start four queue managers in this process, on free loopback ports and in a temporary
directory, send messages through them, and show where they went. Then keep a few
messages a second flowing until Ctrl-C, so that the web console has something to show.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			err := runDemo(command.Context(), command.OutOrStdout(), once)
			if errors.Is(err, context.Canceled) {
				return errors.New("interrupted before the demonstration had ended")
			}
			return err
		},
	}
	command.Flags().BoolVar(&once, "once", false, "exit after the demonstration; the exit code is 0 only if every message arrived exactly once")
	return command
}

func runDemo(ctx context.Context, out io.Writer, once bool) (err error) {
	cluster, err := startDemoCluster()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.close()) }()
	if err := showDemo(ctx, out, cluster); err != nil || once {
		return err
	}
	stopTraffic, err := cluster.startTraffic(ctx)
	if err != nil {
		return err
	}
	defer stopTraffic()
	suggestCommands(out, cluster)
	<-ctx.Done()
	return nil
}

func showDemo(ctx context.Context, out io.Writer, cluster *demoCluster) error {
	ctx, cancel := context.WithTimeout(ctx, demoTimeout)
	defer cancel()
	fmt.Fprint(out, `Four queue managers are running in this process:

                         +--> EAST
  SHOP ----> GATEWAY ----+
                         +--> WEST

`)
	for _, node := range cluster.all() {
		fmt.Fprintf(out, "  %-8s %s  %s\n", node.name, node.client.URL(), node.role)
	}
	fmt.Fprintf(out, "\nEach address also serves the web console.\n")
	if err := cluster.form(ctx); err != nil {
		return err
	}
	sent := make([]string, demoMessages)
	for i := range sent {
		sent[i] = fmt.Sprintf("order-%d", i+1)
	}
	fmt.Fprintf(out, "\nPutting %d persistent messages to %s on SHOP. They arrive on %s:\n\n", len(sent), demoEntrance, demoQueue)
	if err := cluster.send(ctx, sent); err != nil {
		return err
	}
	var arrived []string
	for _, node := range cluster.hosts() {
		bodies, err := node.browse(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "  %-4s %2d   %s\n", node.name, len(bodies), strings.Join(bodies, "  "))
		arrived = append(arrived, bodies...)
	}
	if err := checkExactlyOnce(sent, arrived); err != nil {
		return err
	}
	_, err := fmt.Fprintln(out, "\nEvery message arrived exactly once.")
	return err
}

func checkExactlyOnce(sent, arrived []string) error {
	times := make(map[string]int)
	for _, body := range arrived {
		times[body]++
	}
	for _, body := range sent {
		if times[body] != 1 {
			return fmt.Errorf("%s arrived %d times, not once", body, times[body])
		}
	}
	if len(arrived) != len(sent) {
		return fmt.Errorf("%d messages arrived, but %d were sent", len(arrived), len(sent))
	}
	return nil
}

func suggestCommands(out io.Writer, cluster *demoCluster) {
	fmt.Fprint(out, strings.NewReplacer(
		"{ferry}", ownCommand(), "{entrance}", demoEntrance, "{queue}", demoQueue, "{picking}", demoPicking, "{cluster}", demoClusterName,
		"{shop}", cluster.shop.client.URL(), "{east}", cluster.east.client.URL(), "{west}", cluster.west.client.URL(),
		"{shop-amqp}", cluster.shop.broker.AMQPAddr(),
	).Replace(`
The orders have moved on to {picking}. Payments, invoices and prices keep flowing, a few each second.
Open the console at {east}/ to watch them on the cluster's map.

Try these in another terminal. See the cluster from EAST, and take its orders:

  {ferry} status --url {east}
  {ferry} get {picking} --url {east}

Suspend WEST, and see new messages go to EAST:

  echo 'SUSPEND QMGR CLUSTER({cluster})' | {ferry} mqsc --url {west}
  echo hello | {ferry} put {entrance} --url {shop}
  {ferry} get {queue} --count 1 --wait 10s --url {east}

An AMQP 1.0 client can send to {entrance} at amqp://{shop-amqp}.

Press Ctrl-C to stop the queue managers and remove their data.
`))
}

var plainWord = regexp.MustCompile(`^[\w./:\\-]+$`)

// ownCommand returns a way to run this program from another terminal.
func ownCommand() string {
	path, err := os.Executable()
	if err != nil {
		return "ferry"
	}
	if found, err := exec.LookPath("ferry"); err == nil && isSameFile(found, path) {
		return "ferry"
	}
	if _, err := os.Stat("cmd/ferry/demo.go"); err == nil && strings.Contains(path, "go-build") {
		return "go run ./cmd/ferry"
	}
	if plainWord.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
