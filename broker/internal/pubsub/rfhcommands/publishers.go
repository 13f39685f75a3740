package rfhcommands

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// exactTopic returns the full topic string of a topic without wildcards, which must not lie within another stream.
func (r *reader) exactTopic(c *command, text string) (string, error) {
	full, _ := c.pattern(text).Fixed()
	if other := r.engine.Tree.Settings(full).Stream.Name; other != c.stream.Name {
		return "", c.fault("Topic", reason.IncorrectStream, "the topic %s lies in stream %s", object.Quote(text), other)
	}
	return full, nil
}

func (r *reader) register(c *command, topic string) error {
	p := c.publisher(topic)
	p.Since = time.Now()
	p.Options = slices.DeleteFunc(slices.Clone(c.options), func(option string) bool { return !hasWord(c.regOpts, option) })
	return r.engine.Publishers.Add(r.unit, p)
}

func (r *reader) registerPublisher(_ context.Context, c *command) error {
	for _, text := range c.topics {
		topic, err := r.exactTopic(c, text)
		if err == nil {
			err = r.register(c, topic)
		}
		if err != nil {
			return err
		}
	}
	return r.unit.Commit()
}

func (r *reader) deregisterPublisher(_ context.Context, c *command) error {
	own := slices.DeleteFunc(r.engine.Publishers.All(), func(p pubsub.Publisher) bool { return p.Identity() != c.identity() })
	if c.has("DeregAll") {
		c.topics = []string{"*"}
	}
	for _, text := range c.topics {
		matches, found := c.pattern(text).Matcher(), false
		for _, p := range own {
			if matches(p.Topic) {
				r.engine.Publishers.Remove(r.unit, p)
				found = true
			}
		}
		if !found {
			return c.fault("Topic", reason.NotRegistered, "%s is no publisher of %s on stream %s", c.address(), object.Quote(text), c.stream.Name)
		}
	}
	return nil
}

// publication returns the data after the header, with the header's own pairs as properties.
func (c *command) publication() (*message.Message, error) {
	body := message.BinaryBody(c.data)
	// A CCSID of zero or less stands for the descriptor's.
	ccsid := c.header.CCSID
	if ccsid <= 0 {
		ccsid = c.message.CCSID
	}
	ascii := !slices.ContainsFunc(c.data, func(b byte) bool { return b >= utf8.RuneSelf })
	validUTF8 := (ccsid == 0 || ccsid == 1208) && utf8.Valid(c.data)
	validASCII := ascii && slices.Contains([]int32{367, 437, 819, 850, 1252}, ccsid)
	if c.header.Format == message.FormatString && (validUTF8 || validASCII) {
		body.Kind = message.BodyText
	}
	properties, seen := c.message.Content.Properties(), make(map[string]bool)
	for _, p := range properties {
		seen[p.Name] = true
	}
	for _, pair := range c.header.Pairs {
		if seen[pair.Name] || strings.HasPrefix(pair.Name, prefix) && !slices.Contains(pubsub.CarriedParameters, pair.Name) {
			continue
		}
		property, err := message.ParseProperty(pair.Name, "string", pair.Value)
		if err != nil {
			return nil, reason.Errorf(reason.RFHParmError, "%v", err)
		}
		properties, seen[pair.Name] = append(properties, property), true
	}
	content, err := message.NewContent(body, properties)
	m := &message.Message{Descriptor: c.message.Descriptor, Content: content}
	m.Type, m.Report, m.ReplyToQueue, m.ReplyToQMgr, m.BackoutCount = message.TypeDatagram, 0, "", "", 0
	m.Format, m.Encoding, m.CCSID = c.header.Format, c.header.Encoding, ccsid
	return m, err
}

func (r *reader) publish(ctx context.Context, c *command) error {
	m, err := c.publication()
	// Copies may wait if the publisher gets no response to a failure, and so cannot try again. They must also wait
	// if others do already, or they would overtake those.
	if !pubsub.RetriesLimited(r.qm) && (!wantsResponse(c.message, reason.PublicationFailure, nil) || !r.engine.Waiting.Queues.Empty()) {
		ctx = waiting.Allow(ctx)
	}
	for err == nil {
		if err = r.publishAll(ctx, c, m); err == nil {
			return nil
		}
		if len(c.topics) > 1 {
			r.unit.Backout()
		}
		if errors.Is(err, reason.PublicationFailure) {
			err = pubsub.AwaitRetry(ctx, r.qm, r.unit, err)
		}
	}
	return err
}

func (r *reader) publishAll(ctx context.Context, c *command, m *message.Message) error {
	for _, text := range c.topics {
		topic, err := r.exactTopic(c, text)
		if err != nil {
			return err
		}
		registered, known := r.engine.Publishers.Find(c.publisher(topic))
		m.Publication = &message.Publication{Retain: c.has("RetainPub"), Local: c.has("Local") || slices.Contains(registered.Options, "Local")}
		m.Publication.Republished = c.message.Publication.NextRepublished()
		if c.has("OtherSubsOnly") {
			m.Publication.Publisher = c.identity()
		}
		if err := r.unit.Forward(ctx, route.Request{Address: route.Address{Topic: topic}}, m); err != nil {
			return err
		}
		if !known && !c.has("NoReg") && c.address().Queue != "" {
			c.warning = r.register(c, topic)
		}
	}
	return nil
}

// deletePublication lets a wildcard reach only the command's own stream.
func (r *reader) deletePublication(ctx context.Context, c *command) error {
	for _, text := range c.topics {
		topics, _ := r.engine.Retained.TopicsToRetract(c.pattern(text))
		for _, topic := range topics {
			if r.engine.Tree.Settings(topic).Stream.Name != c.stream.Name {
				continue
			}
			if err := r.engine.Retained.Retract(ctx, r.unit, topic, c.has("Local")); err != nil {
				return err
			}
		}
	}
	return nil
}
