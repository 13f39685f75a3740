package rfhcommands

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const maxIdentities = 256

// owns reports whether the command's sender made the subscription. That identity is kept as the subscription's
// NoLocal, which is what OtherSubsOnly compares.
func (c *command) owns(s *pubsub.Subscription) bool {
	return s.RFH != nil && s.NoLocal == c.identity()
}

// find returns the subscription that the command means for one topic, by name or else by identity, or nil.
func (r *reader) find(c *command, text string) (*pubsub.Subscription, error) {
	if name := c.value("SubName"); name != "" {
		s := r.engine.Index.ByName(name)
		switch {
		case object.ValidateName(object.Sub, name) != nil:
			return nil, c.fault("SubName", reason.CommandSubNameError, "%s cannot be the name of a subscription", object.Quote(name))
		case s != nil && s.RFH == nil:
			return nil, c.fault("SubName", reason.CommandSubNameError, "the subscription %s was not made by RegSub: use another name", object.Quote(name))
		case s != nil && text != "" && c.name != "ReqUpdate" && s.Pattern != c.pattern(text):
			return nil, c.fault("SubName", reason.CommandSubNameError, "the subscription %s is for %s on stream %s", object.Quote(name), s.RFH.Topic, s.RFH.Stream)
		}
		return s, nil
	}
	switch own := r.ownSubscriptions(c, text); len(own) {
	case 0:
		return nil, nil
	case 1:
		return own[0], nil
	}
	return nil, reason.Errorf(reason.DuplicateSubscription, "%s has several subscriptions to %s: give MQPSSubName", c.address(), object.Quote(text))
}

func (r *reader) ownSubscriptions(c *command, text string) []*pubsub.Subscription {
	return slices.DeleteFunc(r.engine.Index.WithPattern(c.pattern(text)), func(s *pubsub.Subscription) bool { return !c.owns(s) })
}

// checkDestination checks the subscriber's queue, and reports whether it is temporary.
func (r *reader) checkDestination(ctx context.Context, c *command) (temporary bool, err error) {
	resolved, err := r.qm.Resolve(ctx, route.Request{Address: c.address(), DryRun: true})
	switch {
	case errors.Is(err, reason.UnknownRemoteQMgr):
		return false, c.fault("QMgrName", reason.CommandQMgrNameError, "%v", err)
	case err != nil:
		return false, c.fault("QName", reason.CommandQueueNameError, "%v", err)
	case resolved.Topic != "" || resolved.Queue == object.InterQMgrQueue || slices.Contains(queuesToRead(r.qm, r.engine), resolved.Queue):
		return false, c.fault("QName", reason.CommandQueueNameError, "%s leads back to publish/subscribe: give the subscriber a queue of its own", c.address())
	}
	def, _ := r.qm.Catalog.Definition(object.Queues, resolved.Queue)
	return object.DefType.Of(def) == object.TemporaryDynamic, nil
}

func (r *reader) registerSubscriber(ctx context.Context, c *command) error {
	joins := c.has("JoinShared") || c.has("JoinExcl")
	switch {
	case joins && c.value("SubIdentity") == "" || len(c.value("SubIdentity")) > 256:
		return c.fault("SubIdentity", reason.SubIdentityError, "JoinShared and JoinExcl need an MQPSSubIdentity of up to 256 bytes")
	case c.has("AddName") && c.value("SubName") == "":
		return c.fault("RegOpts", reason.RegOptionsError, "AddName needs MQPSSubName")
	case c.has("Locked"):
		return c.fault("RegOpts", reason.RegOptionsError, "only a response has the option Locked: use JoinExcl")
	}
	temporary, err := r.checkDestination(ctx, c)
	if err != nil {
		return err
	}
	for _, text := range c.topics {
		if err := r.subscribe(ctx, c, text, temporary); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) subscribe(ctx context.Context, c *command, text string, temporary bool) error {
	old, err := r.find(c, text)
	if err != nil {
		return err
	}
	name := c.value("SubName")
	if own := r.ownSubscriptions(c, text); old == nil && len(own) > 0 {
		if c.has("AddName") && len(own) == 1 && !own[0].RFH.Named {
			old = own[0]
		} else if !c.has("DupsOK") {
			return reason.Errorf(reason.DuplicateSubscription, "%s is subscribed to %s already: add the option DupsOK or AddName", c.address(), object.Quote(text))
		}
	}
	registration := pubsub.RFHRegistration{Stream: c.stream.Name, Topic: text, Named: name != "", BigEndian: c.header.BigEndian, Temporary: temporary,
		Options: slices.DeleteFunc(slices.Clone(c.options), func(option string) bool {
			return hasWord("AddName DupsOK FullResp JoinExcl JoinShared NoAlter", option)
		})}
	oldName := ""
	if old != nil {
		oldName, registration.Identities, registration.Exclusive = old.Name(), old.RFH.Identities, old.RFH.Exclusive
		registration.Named = registration.Named || old.RFH.Named
	}
	if err := c.join(&registration); err != nil {
		return err
	}
	name = cmp.Or(name, oldName, "RFH:"+c.identity()+" "+text)
	def, err := c.definition(name, text)
	if err != nil {
		return err
	}
	options := pubsub.Options{Pattern: c.pattern(text), Created: time.Now(), NoLocal: c.identity(), NewOnly: c.has("NewPubsOnly"), RFH: &registration}
	if old != nil && c.has("NoAlter") {
		def, options = old.Definition.Renamed(name), old.Options
		options.RFH = withIdentities(old, registration.Identities, registration.Exclusive)
	}
	if err := r.engine.Subscriptions.Register(ctx, def, options, oldName); err != nil {
		return err
	}
	s := r.engine.Index.ByName(name)
	if s == nil { // It has expired already.
		return nil
	}
	c.addDetails(s)
	// The engine sends a new subscription the retained publications. One that registers again asks for them too.
	if oldName == name && !c.has("NoAlter") && !c.has("NewPubsOnly") && !c.has("PubOnReqOnly") {
		_, err := r.engine.Retained.SendTo(ctx, r.unit, s, s.Pattern)
		c.warning = cmp.Or(c.warning, err)
	}
	return nil
}

func withIdentities(s *pubsub.Subscription, identities []string, exclusive bool) *pubsub.RFHRegistration {
	registration := *s.RFH
	registration.Identities, registration.Exclusive = identities, exclusive && len(identities) > 0
	return &registration
}

// join applies JoinShared or JoinExcl, and refuses any other identity while one has joined exclusively.
func (c *command) join(r *pubsub.RFHRegistration) error {
	identity := c.value("SubIdentity")
	joined := slices.Contains(r.Identities, identity)
	others := len(r.Identities) > 1 || len(r.Identities) == 1 && !joined
	switch {
	case r.Exclusive && others:
		return reason.Errorf(reason.SubscriptionLocked, "%s has the subscription to itself", object.Quote(r.Identities[0]))
	case others && c.has("JoinExcl"):
		return reason.Errorf(reason.CommandSubInUse, "other identities have joined the subscription")
	case !c.has("JoinExcl") && !c.has("JoinShared"):
		return nil
	case joined && r.Exclusive == c.has("JoinExcl"):
		c.warning = reason.Errorf(reason.AlreadyJoined, "%s has joined already", object.Quote(identity))
	case !joined && len(r.Identities) >= maxIdentities:
		return reason.Errorf(reason.SubIdentityError, "%d identities have joined the subscription, which is the limit", maxIdentities)
	case !joined:
		r.Identities = append(slices.Clone(r.Identities), identity)
	}
	r.Exclusive = c.has("JoinExcl")
	return nil
}

func (c *command) definition(name, text string) (object.Definition, error) {
	def := object.WildcardScheme.With(object.TopicString.With(object.New(object.Sub, name), c.pattern(text).Text), "CHAR")
	def = object.DestinationQMgr.With(object.Destination.With(def, c.address().Queue), c.address().QMgr)
	def = object.DestinationCorrelID.With(object.OnRequestOnly.With(def, c.has("PubOnReqOnly")), c.publisher("").CorrelID)
	if c.has("Local") {
		def = object.SubscribeScope.With(def, "QMGR")
	}
	if expires := c.message.Expires; !expires.IsZero() {
		def = pubsub.WithExpiry(def, time.Until(expires))
	}
	def, err := def.Set(object.UserData.Keyword(), c.value("SubUserData"))
	if err != nil {
		return def, c.fault("SubUserData", reason.RFHParmError, "%v", err)
	}
	return def, nil
}

// subscriptions lists the subscriptions that a DeregSub command applies to.
func (r *reader) subscriptions(c *command) (all []*pubsub.Subscription, err error) {
	if c.has("DeregAll") && c.value("SubName") == "" {
		all = slices.DeleteFunc(r.engine.Index.All(), func(s *pubsub.Subscription) bool { return !c.owns(s) })
	} else if c.topics == nil {
		c.topics = []string{""}
	}
	for _, text := range c.topics {
		s, err := r.find(c, text)
		if err != nil {
			return nil, err
		}
		if s == nil {
			return nil, errNotRegistered
		}
		all = append(all, s)
	}
	if len(all) == 0 {
		return nil, errNotRegistered
	}
	return all, nil
}

var errNotRegistered = reason.Errorf(reason.NotRegistered, "no such subscription exists: give the stream, topic, queue and CorrelAsId, or the name, that RegSub gave")

func (r *reader) deregisterSubscriber(ctx context.Context, c *command) error {
	all, err := r.subscriptions(c)
	identity := c.value("SubIdentity")
	if err == nil && c.has("LeaveOnly") && identity == "" {
		return c.fault("SubIdentity", reason.SubIdentityError, "LeaveOnly needs MQPSSubIdentity")
	}
	for _, s := range all {
		staying := slices.DeleteFunc(slices.Clone(s.RFH.Identities), func(other string) bool { return other == identity })
		switch options := s.Options; {
		case identity != "" && len(staying) == len(s.RFH.Identities):
			err = c.fault("SubIdentity", reason.SubIdentityError, "%s has not joined the subscription", object.Quote(identity))
		case identity == "" && len(staying) > 0:
			err = reason.Errorf(reason.CommandSubInUse, "identities have joined the subscription: each must leave it, with MQPSSubIdentity")
		case len(staying) > 0 || c.has("LeaveOnly"):
			options.RFH = withIdentities(s, staying, s.RFH.Exclusive)
			err = r.engine.Subscriptions.Register(ctx, s.Definition, options, s.Name())
		default:
			err = r.engine.Subscriptions.Delete(ctx, s.Name())
		}
		if err != nil {
			return err
		}
		c.addDetails(s)
	}
	return err
}

// requestUpdate serves any subscription of the requester's, so its topic need not be one that was registered.
func (r *reader) requestUpdate(ctx context.Context, c *command) error {
	var candidates []*pubsub.Subscription
	if c.value("SubName") == "" {
		candidates = r.ownSubscriptions(c, c.topics[0])
		if len(candidates) == 0 {
			root, _ := c.pattern(c.topics[0]).Fixed()
			candidates = slices.DeleteFunc(r.engine.Index.All(), func(s *pubsub.Subscription) bool { return !c.owns(s) || !s.Pattern.Reaches(root) })
		}
	} else if s, err := r.find(c, ""); err != nil {
		return err
	} else if s != nil {
		candidates = append(candidates, s)
	}
	if len(candidates) == 0 {
		return errNotRegistered
	}
	for _, s := range candidates {
		pattern := s.Pattern
		if c.topics != nil {
			pattern = c.pattern(c.topics[0])
		}
		if err := s.Authorize(ctx, auth.Resume); err != nil {
			return err
		}
		if count, err := r.engine.Retained.SendTo(ctx, r.unit, s, pattern); count > 0 || err != nil {
			return err
		}
	}
	return reason.Errorf(reason.NoRetainedUpdate, "no publication is retained on that topic")
}
