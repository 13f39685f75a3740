package main

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqwords"
)

// clientFlags are the flags of every command that talks to a running queue manager.
type clientFlags struct {
	url                        string
	member                     string
	user, ca, certificate, key string
	json                       bool
	silent                     bool // It asks for no password.
	retryFor                   time.Duration
}

func (f *clientFlags) register(command *cobra.Command) {
	command.ValidArgsFunction = f.completeNames
	command.Flags().StringVar(&f.url, "url", "",
		"the queue manager's HTTP `address`, or those of its instances with commas between (default $FERRY_URL, or "+client.DefaultURL+")")
	command.Flags().StringVar(&f.user, "user", "", "log in with this `name` (default $FERRY_USER), and $FERRY_PASSWORD or a prompt; $FERRY_TOKEN needs no name")
	command.Flags().StringVar(&f.ca, "ca", "", "trust the authority in this `file` (default $FERRY_CA)")
	command.Flags().StringVar(&f.certificate, "cert", "", "log in with the certificate in this `file` (default $FERRY_CERT)")
	command.Flags().StringVar(&f.key, "key", "", "the `file` of that certificate's key (default $FERRY_KEY)")
	command.Flags().BoolVar(&f.json, "json", false, "print JSON")
}

// registerWithMember is for a command that one queue manager can relay to another.
func (f *clientFlags) registerWithMember(command *cobra.Command) {
	f.register(command)
	command.Flags().Func("member", "have the queue manager of this `name` answer, through the one at --url", func(name string) error {
		f.member = name
		if name == "" {
			return errors.New("give a name, or leave it out")
		}
		return nil
	})
}

func (f *clientFlags) registerRetry(command *cobra.Command) {
	command.Flags().DurationVar(&f.retryFor, "retry-for", 30*time.Second,
		"how long to keep trying after the connection is lost")
}

// connect makes a client that repeats nothing: an address at which nothing has answered yet is more likely
// wrong than restarting.
func (f *clientFlags) connect() (*client.Client, error) { return f.newClient(0) }

// newClient takes no secret from a flag, which other users of the machine could read.
func (f *clientFlags) newClient(retryFor time.Duration) (_ *client.Client, err error) {
	config := client.Config{URL: f.address(), Member: f.member, RetryFor: retryFor, User: cmp.Or(f.user, os.Getenv("FERRY_USER")), Password: os.Getenv("FERRY_PASSWORD")}
	if f.user == "" && f.certificate == "" {
		config.Token = strings.TrimSpace(os.Getenv("FERRY_TOKEN"))
	}
	if config.User != "" && config.Password+config.Token == "" && !f.silent {
		if config.Password, err = askPassword("Password of " + config.User + ": "); err != nil {
			return nil, err
		}
	}
	if ca, certificate, key := cmp.Or(f.ca, os.Getenv("FERRY_CA")), cmp.Or(f.certificate, os.Getenv("FERRY_CERT")), cmp.Or(f.key, os.Getenv("FERRY_KEY")); ca+certificate+key != "" {
		if config.TLS, err = client.LoadTLS(ca, certificate, key); err != nil {
			return nil, err
		}
	}
	return client.New(config)
}

// connectWithRetry makes a client that rides out a restart, once the queue manager is known to be there.
func (f *clientFlags) connectWithRetry(command *cobra.Command) (*client.Client, error) {
	c, err := f.newClient(f.retryFor)
	if err != nil {
		return nil, err
	}
	if err := c.Ping(command.Context()); err != nil {
		return nil, advise(err)
	}
	return c, nil
}

func (f *clientFlags) address() string { return cmp.Or(f.url, os.Getenv("FERRY_URL")) }

// advise adds the cure to a failure to reach the queue manager.
func advise(err error) error {
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusUnauthorized {
		return fmt.Errorf("%w\nSet FERRY_TOKEN, or give --user, or --cert and --key", err)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w\nGive the authority's certificate with --ca or FERRY_CA", err)
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Errorf("%w\nUse a name that the certificate has, or add this one with 'ferry tls node NAME --host HOST'", err)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("%w\nThat queue manager has no TLS: write its address with http://", err)
	}
	if errors.Is(err, client.ErrSilent) {
		return fmt.Errorf("%w\nThe process on that port may be suspended or overloaded: check it and its log", err)
	}
	if errors.Is(err, client.ErrUnreachable) {
		return fmt.Errorf("%w\nStart one with 'ferry serve', or give its HTTP address with --url or FERRY_URL", err)
	}
	return err
}

// oneQueue checks the arguments of a command that takes a queue's name alone.
func oneQueue(command *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return usageError(command, errors.New("name one queue"))
	}
	return nil
}

// printJSON writes a value on one line.
func printJSON(w io.Writer, value any) error { return json.NewEncoder(w).Encode(value) }

// messageCount words a number of messages.
func messageCount(n int) string { return mqwords.Count(n, "message") }

// withGrace gives a request some seconds to finish after an interrupt, so that its outcome is known.
func withGrace(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(3*time.Second, cancel) })
	return ctx, func() { stop(); cancel() }
}

// idFlag is a flag that holds a message or correlation identifier.
type idFlag struct{ id *client.ID }

func (f idFlag) Set(text string) error { return f.id.UnmarshalText([]byte(text)) }
func (f idFlag) Type() string          { return "id" }

func (f idFlag) String() string {
	if *f.id == (client.ID{}) {
		return ""
	}
	return f.id.String()
}
