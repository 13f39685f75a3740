package main

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// clientFlags are the flags of every command that talks to a running queue manager.
type clientFlags struct {
	url                        string
	member                     string
	everyMember                bool   // --member was *.
	password                   string // It is kept so that the user is asked once.
	user, ca, certificate, key string
	json                       bool
	silent                     bool // Never prompt for a password.
	memberIsLost               bool // The member that the command names is not to be called.
	retryFor                   time.Duration
}

func (f *clientFlags) register(command *cobra.Command) {
	command.ValidArgsFunction = f.completeNames
	f.registerLogin(command)
	command.Flags().BoolVar(&f.json, "json", false, "print JSON")
}

// registerLogin adds the flags that say where to connect, and as whom.
func (f *clientFlags) registerLogin(command *cobra.Command) {
	command.Flags().StringVar(&f.url, "url", "",
		"the queue manager's HTTP `address`, or a comma-separated list of its instances' addresses (default $FERRY_URL, or "+client.DefaultURL+")")
	command.Flags().StringVar(&f.user, "user", "", "log in as the user with this `name` (default $FERRY_USER); the password is $FERRY_PASSWORD or is prompted for; with $FERRY_TOKEN no name is needed")
	command.Flags().StringVar(&f.ca, "ca", "", "trust the certificate authority in this `file` (default $FERRY_CA)")
	command.Flags().StringVar(&f.certificate, "cert", "", "log in with the certificate in this `file` (default $FERRY_CERT)")
	command.Flags().StringVar(&f.key, "key", "", "the `file` of that certificate's key (default $FERRY_KEY)")
}

// registerWithMember is for a command that one queue manager can relay to another. With --member '*', the command's RunE runs
// once for each member.
func (f *clientFlags) registerWithMember(command *cobra.Command) {
	f.registerWithMembers(command)
	command.RunE = f.repeatForEveryMember(command.RunE)
}

// registerWithMembers is for a command that handles --member '*' itself, with askMembers or findTargets.
func (f *clientFlags) registerWithMembers(command *cobra.Command) {
	f.register(command)
	command.Flags().Func("member", "send the command to the queue manager with this `name`, through the one at --url; '*' is every member", func(name string) error {
		if name == "" {
			return errors.New("give a name, or leave it out")
		}
		f.everyMember = name == "*"
		if !f.everyMember {
			f.member = name
		}
		return nil
	})
}

func (f *clientFlags) registerRetry(command *cobra.Command) {
	command.Flags().DurationVar(&f.retryFor, "retry-for", 30*time.Second,
		"how long to keep trying after the connection is lost")
}

// connect returns a client that does not retry, because an address that has never answered is more likely wrong than
// restarting.
func (f *clientFlags) connect() (*client.Client, error) { return f.newClient("", 0) }

// withClient makes a command's RunE. It connects, calls run, and adds advice to run's error.
func (f *clientFlags) withClient(run func(*cobra.Command, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		c, err := f.newClient(command.CommandPath(), 0)
		if err != nil {
			return err
		}
		return advise(run(command, c, args))
	}
}

// newClient reads passwords and tokens from the environment, never from a flag, which other users of the machine could
// see.
func (f *clientFlags) newClient(application string, retryFor time.Duration) (_ *client.Client, err error) {
	config := client.Config{
		URL: cmp.Or(f.url, os.Getenv("FERRY_URL")), Member: f.member, RetryFor: retryFor, Application: application,
		User: cmp.Or(f.user, os.Getenv("FERRY_USER")), Password: cmp.Or(f.password, os.Getenv("FERRY_PASSWORD")),
	}
	if f.user == "" && f.certificate == "" {
		config.Token = strings.TrimSpace(os.Getenv("FERRY_TOKEN"))
	}
	if config.User != "" && config.Password+config.Token == "" && !f.silent {
		if config.Password, err = askPassword("Password of " + config.User + ": "); err != nil {
			return nil, err
		}
		f.password = config.Password
	}
	ca := f.authority()
	certificate, key := cmp.Or(f.certificate, os.Getenv("FERRY_CERT")), cmp.Or(f.key, os.Getenv("FERRY_KEY"))
	if ca+certificate+key != "" {
		if config.TLS, err = client.LoadTLS(ca, certificate, key); err != nil {
			return nil, err
		}
		if err := checkOwnCertificate(certificate, config.TLS); err != nil {
			return nil, err
		}
	}
	usePackageToken(&config)
	if !f.everyMember { // Any member could ask for the login, so only one that the user has named gets it.
		config.MemberLogin = newMemberLogin(config, f.silent)
	}
	return client.New(config)
}

// authority returns the file of the certificate authority to trust, or "" for the system's.
func (f *clientFlags) authority() string { return cmp.Or(f.ca, os.Getenv("FERRY_CA")) }

// connectWithRetry checks that the queue manager answers, and returns a client that retries through a restart.
func (f *clientFlags) connectWithRetry(command *cobra.Command) (*client.Client, error) {
	c, err := f.newClient(command.CommandPath(), f.retryFor)
	if err != nil {
		return nil, err
	}
	return c, c.Ping(command.Context())
}

// advise adds advice to an error in reaching or logging in to the queue manager.
func advise(err error) error {
	var advice string
	switch refusal, refused := errors.AsType[*client.Error](err); {
	case refused && refusal.Status == http.StatusUnauthorized:
		advice = "Set FERRY_TOKEN, or give --user, or --cert and --key"
	case refused && refusal.Status == http.StatusMisdirectedRequest:
		advice = "Give that address with --url or FERRY_URL"
	case certificateAdvice(err) != "":
		advice = certificateAdvice(err)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		advice = "Give the authority's certificate with --ca or FERRY_CA"
	case errors.As(err, new(x509.HostnameError)):
		advice = "Use a name that the certificate has, or add this one with 'ferry tls node NAME --host HOST'"
	case errors.Is(err, http.ErrSchemeMismatch): // It names its own cure.
		return err
	case errors.Is(err, client.ErrSilent):
		advice = "The process on that port may be suspended or overloaded: check it and its log"
	case wasReset(err):
		advice = "Something accepted the connection, and closed it without an answer. It may be a queue manager that is stopping, " +
			"or its port for other queue managers (1414) or for AMQP (5672): " + useHTTPAddress
	case errors.Is(err, client.ErrUnreachable):
		advice = "Start one with 'ferry serve', or give its HTTP address with --url or FERRY_URL"
	default:
		return err
	}
	return fmt.Errorf("%w\n%s", err, advice)
}

const useHTTPAddress = "give --url or FERRY_URL the HTTP address, whose port is 9080 unless --http says otherwise"

// wasReset reports whether a request that changes nothing was cut off unread, as by a port that speaks another protocol.
func wasReset(err error) bool {
	network, ofNetwork := errors.AsType[*net.OpError](err)
	return errors.Is(err, client.ErrUnreachable) && ofNetwork && (network.Op == "read" || network.Op == "write")
}

// withGrace returns a context that ends a few seconds after parent. That lets a request finish after an interrupt, so
// that its outcome is known.
func withGrace(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(3*time.Second, cancel) })
	return ctx, func() { stop(); cancel() }
}

// releaseLease works after an interrupt too. If it fails, the lease times out by itself.
func releaseLease(ctx context.Context, lease *client.Lease) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	_ = lease.Release(ctx)
}

// completeNames lets the shell complete a command's first argument, if its usage calls that QUEUE, MODEL or MEMBER. It
// never prompts for a password, and waits at most completionTimeout.
func (f *clientFlags) completeNames(command *cobra.Command, args []string, prefix string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	kind := strings.Trim(append(strings.Fields(command.Use), "")[1], "[]")
	if len(args) > 0 || kind != "QUEUE" && kind != "MODEL" && kind != "MEMBER" {
		return nil, cobra.ShellCompDirectiveDefault
	}
	f.silent = true
	c, err := f.connect()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(context.Background(), completionTimeout)
	defer cancel()
	if kind == "MEMBER" {
		clusters, _ := c.Clusters(ctx)
		for _, cluster := range clusters {
			for _, member := range cluster.Members {
				names = append(names, member.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	queues, _ := c.Queues(ctx, prefix+"*")
	for _, q := range queues {
		if prefix != "" || !strings.HasPrefix(q.Name, "SYSTEM.") {
			names = append(names, q.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
