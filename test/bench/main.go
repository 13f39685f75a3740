// Bench compares Ferry with RabbitMQ and NATS on this machine. It needs Linux. docs/performance.md gives the method.
//
//   - workloads.go lists the workloads. failover.go and fanout.go hold the larger ones.
//   - install.go fetches the brokers. deployment.go and process.go run one, as ferry.go, rabbitmq.go and nats.go say.
//   - drivers.go sends and receives, through the client libraries in goamqp.go and nats.go.
//   - usage.go measures CPU and memory, and report.go prints the results.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// options are the command line.
type options struct {
	workloads, brokers []string
	rounds             int
	duration           time.Duration
	backlog            int64
	queues, idle       int
	ferry              string
	ferryEnv           []string
	root, dir          string
}

// bench holds what the workloads share.
type bench struct {
	subscribers int // The durable subscriptions that a new deployment gets.
	options
	work        string // Holds all data and logs, and is removed at the end.
	client      string // The ferry binary that runs `ferry bench`.
	rabbitMQDir string
	natsDir     string
	report      report
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	o, err := parseOptions(os.Args[1:])
	if err == nil {
		err = run(ctx, o)
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseOptions(args []string) (o options, err error) {
	allWorkloads, allBrokers := []string{"A", "B", "C", "L", "H", "G", "B3", "C3", "K", "T", "P", "R", "M", "F", "S"}, []string{ferry, rabbitMQ, nats}
	set := flag.NewFlagSet("bench", flag.ExitOnError)
	workloads := set.String("workloads", strings.Join(allWorkloads, ","), "the workloads to run; L is C driven by ferry bench, G is H through a cluster member with no instance, B3 and C3 are replicated, K is failover, T is TLS, P and R are fan-out, M is matching, and S is scale")
	brokers := set.String("brokers", strings.Join(allBrokers, ","), "the brokers to run")
	seconds := set.Float64("seconds", 3, "how long each run sends")
	set.IntVar(&o.rounds, "rounds", 3, "runs of each broker in each workload but F")
	set.Int64Var(&o.backlog, "backlog", 1_000_000, "messages in F and K")
	set.IntVar(&o.queues, "queues", 10_000, "further queues in S")
	set.IntVar(&o.idle, "idle", 5000, "idle connections in S")
	set.StringVar(&o.ferry, "ferry", "", "a ferry `binary` to serve with (default one built from the checkout)")
	set.Func("ferry-env", "`NAME=VALUE` for the environment of ferry serve; may be repeated", func(setting string) error {
		if !strings.Contains(setting, "=") {
			return errors.New("write NAME=VALUE")
		}
		o.ferryEnv = append(o.ferryEnv, setting)
		return nil
	})
	set.StringVar(&o.root, "root", "../..", "the `directory` of Ferry's checkout, from which relative paths start")
	set.StringVar(&o.dir, "dir", ".tools", "a `directory` on the disk to measure")
	_ = set.Parse(args) // It exits on an error.
	o.duration = time.Duration(*seconds * float64(time.Second))
	switch {
	case set.NArg() > 0:
		return o, fmt.Errorf("%q is no flag; see -help", set.Arg(0))
	case o.rounds < 1 || o.duration <= 0 || o.backlog < 1 || o.queues < 1 || o.idle < 1:
		return o, errors.New("-rounds, -seconds, -backlog, -queues and -idle must be more than zero")
	}
	if o.workloads, err = choose("-workloads", *workloads, allWorkloads); err != nil {
		return o, err
	}
	if o.brokers, err = choose("-brokers", *brokers, allBrokers); err != nil {
		return o, err
	}
	if o.root, err = filepath.Abs(o.root); err != nil {
		return o, err
	}
	for _, path := range []*string{&o.dir, &o.ferry} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(o.root, *path)
		}
	}
	return o, nil
}

// choose returns the known names that a list with commas holds.
func choose(flagName, list string, known []string) (chosen []string, err error) {
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, strings.TrimSpace(name)) })
		if i < 0 {
			return nil, fmt.Errorf("%s takes some of %s, not %q", flagName, strings.Join(known, ","), name)
		}
		if !slices.Contains(chosen, known[i]) {
			chosen = append(chosen, known[i])
		}
	}
	return chosen, nil
}

func run(ctx context.Context, o options) error {
	if runtime.GOOS != "linux" {
		return errors.New("the comparison reads /proc, so it needs Linux; 'ferry bench' runs anywhere")
	}
	var needed []string
	for _, name := range o.workloads {
		needed = append(needed, o.brokersOf(workloads[name])...)
	}
	if len(needed) == 0 {
		return errors.New("none of these brokers takes part in these workloads")
	}
	b, err := newBench(ctx, o, needed)
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.work)
	defer b.report.print(os.Stdout, o) // What was measured before a failure still stands.
	for _, name := range o.workloads {
		w := workloads[name]
		if err := w.run(b, ctx, w); err != nil {
			return fmt.Errorf("workload %s: %w", name, err)
		}
	}
	return nil
}

func (o *options) brokersOf(w workload) []string {
	return slices.DeleteFunc(slices.Clone(w.brokers), func(name string) bool { return !slices.Contains(o.brokers, name) })
}
