package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
)

// putter is what put and pub share: it reads the input, and sends it to a destination in batches.
type putter struct {
	clientFlags
	options       client.PutOptions
	descriptor    client.Descriptor
	files         []string
	properties    []string
	priority      int
	nonPersistent bool
	binary        bool
	asBody        bool
	kind          string
	reports       []string
	group         bool
	groupID       client.ID

	client *client.Client
	to     destination
	tally  putTally
}

var noBodyArgument = checkArguments("name only the queue: bodies come from standard input or --file, as in 'echo hello | ferry put QUEUE'",
	func(args []string) bool { return len(args) <= 1 })

func newPutCommand() *cobra.Command {
	var p putter
	command := &cobra.Command{
		Use:   "put QUEUE",
		Short: "Put a message for each line of input, or for each file",
		Long: `Put a message for each line of standard input, or for each --file.

Messages are persistent by default. If the connection fails, the put is retried without creating
duplicates. If the command gives up, it says how many messages, from the start of the input, were put.`,
		Example: `  echo hello | ferry put ORDERS
  ferry put ORDERS --file order.xml --priority 7 --property region=north`,
		Args: cobra.MatchAll(noBodyArgument, oneQueue),
		RunE: func(command *cobra.Command, args []string) error { return p.run(command, p.queue(args[0])) },
	}
	p.register(command)
	set := command.Flags()
	set.StringVar(&p.options.QMgr, "qmgr", "", "the `name` of the queue manager that owns the queue")
	set.StringSliceVar(&p.reports, "report", nil,
		"report `options`: coa, cod, expiry or exception, each also with -data or -full-data; discard; pass-correlation-id; ...")
	set.BoolVar(&p.options.Bind, "bind", false,
		fmt.Sprintf("read all input (up to %d messages), then put it as one batch to one destination", client.MaxBatch))
	return command
}

// register adds the flags that put and pub share.
func (p *putter) register(command *cobra.Command) {
	p.clientFlags.register(command)
	p.registerRetry(command)
	set := command.Flags()
	set.StringArrayVarP(&p.files, "file", "f", nil, "put this whole `file` as one message; - is standard input (repeatable)")
	set.BoolVar(&p.nonPersistent, "non-persistent", false, "make the messages non-persistent, so that a restart discards them")
	set.IntVar(&p.priority, "priority", 0, "the priority, from 0 to 9 (default the queue's DEFPRTY)")
	set.DurationVar(&p.options.Expiry, "expiry", 0, "discard the messages after this long")
	set.Var(idFlag{&p.descriptor.CorrelationID}, "correlation-id", "the correlation identifier, as 48 hexadecimal digits")
	set.StringVar(&p.descriptor.CorrelationText, "correlation-text", "", "the correlation identifier as free `text`, as in JMS")
	set.StringVar(&p.descriptor.ReplyToQueue, "reply-to", "", "the `queue` for replies")
	set.StringVar(&p.descriptor.ReplyToQMgr, "reply-to-qmgr", "", "the `name` of the reply queue's queue manager")
	set.StringVar(&p.kind, "type", "datagram", "the `kind` of message: datagram, request, reply, report, or a number")
	set.BoolVar(&p.group, "group", false, fmt.Sprintf("read all input (up to %d messages), then put it as one group", client.MaxBatch))
	set.Var(idFlag{&p.groupID}, "group-id", "like --group, with this identifier")
	set.StringArrayVarP(&p.properties, "property", "p", nil, "a string property as `name=value`, or a typed one such as amount:long=200 (repeatable)")
	set.BoolVar(&p.binary, "binary", false, "mark the messages as bytes, even if they are UTF-8 text")
	set.BoolVar(&p.asBody, "as-body", false, "put lines that browse --json, get --json or save has printed as bodies, and do not refuse them")
}

// destination is a queue or a topic.
type destination struct {
	name, verb, preposition string
	check                   func(context.Context) error
	put                     func(context.Context, client.PutOptions, []client.Message) (client.PutResult, error)
}

func (p *putter) queue(name string) destination {
	return destination{
		name: name, verb: "Put", preposition: "to",
		check: func(ctx context.Context) error { return p.client.Resolve(ctx, name, p.options.QMgr) },
		put: func(ctx context.Context, options client.PutOptions, messages []client.Message) (client.PutResult, error) {
			return p.client.Put(ctx, name, options, messages...)
		},
	}
}

func (d destination) summary(count int) string {
	return fmt.Sprintf("%s %s %s %s", d.verb, messageCount(count), d.preposition, printable(d.name))
}

func (p *putter) run(command *cobra.Command, to destination) error {
	if err := p.completeDescriptor(command); err != nil {
		return usageError(command, err)
	}
	source, err := openInput(command.InOrStdin(), p.files)
	if err != nil {
		return err
	}
	if len(p.files) == 0 && !p.asBody {
		source = refuseListings(source)
	}
	if p.client, err = p.connectWithRetry(command); err != nil {
		return advise(err)
	}
	if len(p.files) == 0 && isTerminal(command.InOrStdin()) {
		if err := to.check(command.Context()); err != nil {
			return advise(err)
		}
		fmt.Fprintln(command.ErrOrStderr(), "Type a message on each line, and Ctrl-D to end.")
	}
	p.to, p.tally.GroupID = to, p.groupID
	err = p.putAll(command.Context(), source)
	if err == nil && p.tally.Put == 0 { // No put has checked the name.
		err = to.check(command.Context())
	}
	if p.json {
		err = errors.Join(err, printJSON(command.OutOrStdout(), p.tally))
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", advise(err), p.tally.afterFailure(to))
	}
	if !p.json {
		fmt.Fprintf(command.ErrOrStderr(), "%s.\n", to.summary(p.tally.Put))
	}
	return nil
}

func parseMessageType(word string) (int32, error) {
	for number, name := range mqtext.Types {
		if strings.EqualFold(word, name) {
			return int32(number), nil
		}
	}
	number, err := strconv.ParseInt(word, 10, 32)
	if err != nil || number < 1 {
		return 0, fmt.Errorf("--type takes datagram, request, reply, report or a number above 0, not %q", word)
	}
	return int32(number), nil
}

func (p *putter) completeDescriptor(command *cobra.Command) (err error) {
	if p.descriptor.Type, err = parseMessageType(p.kind); err != nil {
		return err
	}
	if p.descriptor.Report, err = client.ParseReport(p.reports...); err != nil {
		return err
	}
	p.group = p.group || command.Flags().Changed("group-id")
	if p.group && p.groupID == (client.ID{}) {
		_, _ = rand.Read(p.groupID[:]) // Documented never to fail.
	}
	p.options.Bind = p.options.Bind || p.group // Otherwise the group could be spread over several queue instances.
	p.descriptor.PutApplName = command.CommandPath()
	if p.nonPersistent {
		p.descriptor.Persistence = client.NonPersistent
	}
	if command.Flags().Changed("priority") {
		p.descriptor.Priority = &p.priority
	}
	p.descriptor.Properties = client.Properties{}
	for _, property := range p.properties {
		name, value, found := strings.Cut(property, "=")
		if !found {
			return fmt.Errorf("write the property %q as name=value", property)
		}
		typed := client.String(value)
		if at := strings.LastIndex(name, ":"); at >= 0 {
			name, typed.Type = name[:at], name[at+1:]
		}
		if _, err := message.ParseProperty(name, typed.Type, value); err != nil {
			return fmt.Errorf("%w; write name=value, or name:type=value", err)
		}
		p.descriptor.Properties[name] = typed
	}
	return nil
}

// putTally is the result of a put command. The first Put messages of the input were put, and the next InDoubt may have
// been.
type putTally struct {
	Put     int `json:"put"`
	InDoubt int `json:"in_doubt"`
	// LastMessageID lets a script wait for the reply to its request.
	LastMessageID client.ID `json:"last_message_id,omitzero"`
	GroupID       client.ID `json:"group_id,omitzero"`
}

func (t putTally) afterFailure(to destination) string {
	if t.InDoubt > 0 {
		return fmt.Sprintf("%s. Of the next %d, either all or none were put; none after those.", to.summary(t.Put), t.InDoubt)
	}
	return to.summary(t.Put) + "; the rest were not put."
}

func (p *putter) putAll(ctx context.Context, source inputSource) error {
	batches := readAhead(ctx, source)
	next, put := batches.next, p.putUpToRefusal
	if p.options.Bind {
		next, put = batches.whole, p.putBatch
	}
	for {
		batch, err := next(ctx)
		if err != nil || len(batch) == 0 {
			return err
		}
		if err := put(ctx, batch); err != nil {
			return err
		}
	}
}

// wholeRequestRefusals are the statuses that no one message causes. Each part of a batch would repeat a wrong password,
// and a directory locks an account after a few of those.
var wholeRequestRefusals = []int{http.StatusUnauthorized, http.StatusBadGateway, http.StatusServiceUnavailable}

// putUpToRefusal puts a batch. If that is refused, it halves the batch until it finds the refused message, so that the
// messages before it are put however the input was batched.
func (p *putter) putUpToRefusal(ctx context.Context, batch []inputItem) error {
	err := p.putBatch(ctx, batch)
	refused, ok := errors.AsType[*client.Error](err)
	if !ok || p.tally.InDoubt > 0 || slices.Contains(wholeRequestRefusals, refused.Status) {
		return err
	}
	if len(batch) == 1 {
		return fmt.Errorf("%s: %w", batch[0].origin(), err)
	}
	if err := p.putUpToRefusal(ctx, batch[:len(batch)/2]); err != nil {
		return err
	}
	return p.putUpToRefusal(ctx, batch[len(batch)/2:])
}

func (p *putter) putBatch(ctx context.Context, batch []inputItem) error {
	messages := make([]client.Message, len(batch))
	for i, item := range batch {
		messages[i] = client.Message{Descriptor: p.descriptor, Body: item.body}
		if !p.binary && utf8.Valid(item.body) {
			messages[i].Format = client.FormatText
		}
	}
	if p.group {
		client.Group(p.groupID, messages)
	}
	options := p.options
	options.IdempotencyKey = rand.Text()
	ctx, cancel := withGrace(ctx)
	defer cancel()
	result, err := p.to.put(ctx, options, messages)
	if errors.Is(err, client.ErrOutcomeUnknown) {
		p.tally.InDoubt = len(batch)
	}
	if err != nil {
		return err
	}
	p.tally.Put += len(batch)
	for _, id := range result.MessageIDs {
		p.tally.LastMessageID = id
	}
	return nil
}
