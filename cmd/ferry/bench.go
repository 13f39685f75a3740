package main

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/cmd/ferry/loadgen"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

const (
	benchURL = "amqp://127.0.0.1:5672"
	// benchQueue is a defined queue. A temporary one does not survive a restart, so its figures would be too good.
	benchQueue = "FERRY.BENCH"
)

type benchFlags struct {
	loadgen.Config
	url, fromURL, ca string
	size             int
	nonPersistent    bool
	json             bool
}

func newBenchCommand() *cobra.Command {
	var f benchFlags
	command := &cobra.Command{
		Use:   "bench",
		Short: "Measure the rate and latency of any AMQP 1.0 broker",
		Long: `Send messages through a queue of any AMQP 1.0 broker, and print the rate and the latencies.
It fails unless every message arrives once. Give it a queue of its own: if it finds a message
that it did not send, it leaves that on the queue and stops. An interrupt ends the sending early.`,
		Example: `  ferry bench
  ferry bench --producers 32 --window 1 --duration 30s
  ferry bench --rate 5000 --json
  ferry bench --url amqp://guest:guest@127.0.0.1 --address /queues/bench
  ferry bench --address BENCH@QM2 --from-url amqp://127.0.0.1:5673 --from-address BENCH`,
		Args: noArguments("this command takes only flags: name the broker with --url and the queue with --address"),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := f.resolve(command); err != nil {
				return usageError(command, err)
			}
			return f.advise(f.run(command))
		},
	}
	set := command.Flags()
	set.SortFlags = false
	set.StringVar(&f.url, "url", "", "the broker's `URL`, amqp[s]://[USER:PASSWORD@]HOST[:PORT] (default $FERRY_AMQP_URL, or "+benchURL+")")
	set.StringVar(&f.To.Address, "address", benchQueue, "the `queue` to send to")
	set.StringVar(&f.fromURL, "from-url", "", "the `URL` of the broker to consume from (default --url)")
	set.StringVar(&f.From.Address, "from-address", "", "the `queue` to consume from (default --address)")
	set.StringVar(&f.ca, "ca", "", "for amqps, trust the authority in this `file` (default $FERRY_CA)")
	set.IntVar(&f.Producers, "producers", 4, "producers, each on its own connection")
	set.IntVar(&f.Window, "window", 256, "the maximum number of unconfirmed messages for each producer")
	set.IntVar(&f.Consumers, "consumers", 4, "consumers, each on its own connection; 0 leaves the messages on the queue")
	set.IntVar(&f.Prefetch, "prefetch", 256, "the number of messages that each consumer may prefetch (its link credit)")
	set.IntVar(&f.size, "size", 1024, "the `bytes` in a body")
	set.Int64VarP(&f.Count, "count", "n", 0, "send this many messages, in place of --duration")
	set.DurationVar(&f.Duration, "duration", 10*time.Second, "how long to send")
	set.IntVar(&f.Rate, "rate", 0, "total messages a second; latency then counts from when each was due to be sent (default unlimited)")
	set.BoolVar(&f.nonPersistent, "non-persistent", false, "send messages that a restart may discard")
	set.DurationVar(&f.Timeout, "timeout", 30*time.Second, "give up when the broker makes no progress for this long")
	set.BoolVar(&f.json, "json", false, "print JSON")
	return command
}

// resolve checks the flags, and completes the configuration from them.
func (f *benchFlags) resolve(command *cobra.Command) (err error) {
	given := command.Flags().Changed
	if err := checkNotEmpty(command, "url", "address", "from-url", "from-address"); err != nil {
		return err
	}
	if err := f.checkRanges(); err != nil {
		return err
	}
	switch {
	case given("count") && given("duration"):
		return errors.New("give --count or --duration, not both")
	case given("count") && f.Count < 1:
		return errors.New("--count must be 1 or more")
	case f.Duration <= 0 || f.Timeout <= 0:
		return errors.New("--duration and --timeout must be more than zero, as in 10s")
	case f.Consumers == 0 && (given("from-url") || given("from-address")):
		return errors.New("--from-url and --from-address need consumers, but --consumers is 0")
	case given("count"):
		f.Duration = 0
	}
	to := cmp.Or(f.url, os.Getenv("FERRY_AMQP_URL"), benchURL)
	if f.To.URL, err = loadgen.ParseURL(to); err != nil {
		return fmt.Errorf("--url or FERRY_AMQP_URL: %w", err)
	}
	if f.From.URL, err = loadgen.ParseURL(cmp.Or(f.fromURL, to)); err != nil {
		return fmt.Errorf("--from-url: %w", err)
	}
	if ca := cmp.Or(f.ca, os.Getenv("FERRY_CA")); ca != "" {
		if f.To.TLS, err = client.LoadTLS(ca, "", ""); err != nil {
			return err
		}
		f.From.TLS = f.To.TLS
	}
	f.From.Address, f.Persistent = cmp.Or(f.From.Address, f.To.Address), !f.nonPersistent
	f.Tracker = loadgen.NewTracker(f.Producers, f.size)
	return nil
}

func (f *benchFlags) checkRanges() error {
	for _, flag := range []struct {
		name               string
		value, least, most int
	}{
		{"producers", f.Producers, 1, 1000},
		{"window", f.Window, 1, 50_000},
		{"consumers", f.Consumers, 0, 1000},
		{"prefetch", f.Prefetch, 1, 50_000},
		{"size", f.size, loadgen.MinSize, object.LargestMessage},
		{"rate", f.Rate, 0, 100_000_000},
	} {
		if flag.value < flag.least || flag.value > flag.most {
			return fmt.Errorf("--%s must be from %d to %d, not %d", flag.name, flag.least, flag.most, flag.value)
		}
	}
	return nil
}

func (f *benchFlags) run(command *cobra.Command) error {
	load, err := loadgen.Connect(command.Context(), f.Config)
	if err != nil {
		return err
	}
	hideProgress := showBenchProgress(command.ErrOrStderr(), load, &f.Config)
	result, err := load.Run(command.Context())
	hideProgress()
	if f.json {
		return errors.Join(err, printBenchJSON(command.OutOrStdout(), result, err))
	}
	return errors.Join(err, f.print(command.OutOrStdout(), result, err == nil))
}

// advise adds advice to the errors that are common on a first run.
func (f *benchFlags) advise(err error) error {
	refusal, _ := errors.AsType[*amqpcodec.Error](err)
	var advice string
	switch {
	case errors.As(err, new(x509.UnknownAuthorityError)):
		advice = "Give the authority's certificate with --ca or FERRY_CA"
	case errors.Is(err, loadgen.ErrUnreachable):
		advice = "Start one with 'ferry serve', or give its AMQP address with --url"
	case errors.Is(err, loadgen.ErrForeign):
		advice = "Use a queue that nothing else uses"
	case errors.Is(err, loadgen.ErrOtherRun):
		advice = "Let that run finish, or empty the queue (on Ferry, with CLEAR QLOCAL)"
	case refusal == nil:
		return err
	case refusal.Condition == amqpcodec.CondResourceLimitExceeded:
		advice = "For a full queue, raise its limit or set a lower --rate; for a message that is too large, a lower --size"
	case f.To.Address != benchQueue:
		return err
	case refusal.Condition == amqpcodec.CondNotFound:
		advice = "Name a queue with --address, or define this one on Ferry:\n  echo 'DEFINE QLOCAL(" + benchQueue + ") MAXDEPTH(999999999)' | ferry mqsc"
	default:
		advice = "If this broker is not Ferry, name one of its queues with --address"
	}
	return fmt.Errorf("%w\n%s", err, advice)
}
