package pubsub

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// policyOfAnn has an application's user who may put to IN, and subscribe to the topics.
func policyOfAnn(topics ...string) auth.Policy {
	return auth.Policy{
		Users:  []auth.User{{Name: "ann", Role: auth.Application}},
		Grants: []auth.Grant{{Users: []string{"ann"}, Queues: []string{"IN"}, Topics: topics, Rights: auth.Put | auth.Subscribe}},
	}
}

// asAnn gives the rig an authority, and returns the context of the user ann.
func (r rig) asAnn(topics ...string) (*auth.Authority, context.Context) {
	authority, err := auth.Open(auth.Config{QMgr: r.Manager, Topics: r.engine, Policy: policyOfAnn(topics...), Logger: hclog.NewNullLogger()})
	qmgrtest.Must(r.TB, err)
	r.engine.UseAuthority(authority)
	r.UseOwnerCheck(func(owner, queue string) bool {
		return authority.PrincipalFor(owner, "").Has(auth.Put, auth.Queue, queue)
	})
	return authority, auth.With(r.ctx, authority.PrincipalFor("ann", ""))
}

// deliverForAnHour needs a fake clock.
func (r rig) deliverForAnHour() {
	ctx, cancel := context.WithTimeout(r.ctx, time.Hour)
	defer cancel()
	r.engine.Waiting.Run(ctx, nil)
}

func TestWithheldCopiesOutlastChangesToTheirSubscription(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "QLOCAL IN MAXMSGL=5", "QLOCAL DEAD", "QMGR QM DEADQ=DEAD")
		authority, ann := r.asAnn("a", "b")
		register := func(name, text string) error {
			def := object.Destination.With(object.TopicString.With(object.New(object.Sub, name), text), "IN")
			return r.engine.Subscriptions.Register(ann, def, Options{Pattern: topic.Pattern{Text: text}, Created: time.Now()}, "S")
		}
		qmgrtest.Must(t, register("S", "a"))
		authority.SetPolicy(policyOfAnn())
		for _, body := range []string{"1", "oversized", "2"} {
			r.publish("a", body)
		}
		r.deliverForAnHour()
		r.Holds("IN", "")
		r.Holds("DEAD", "")

		authority.SetPolicy(policyOfAnn("a", "b"))
		for change, err := range map[string]error{"name": register("RENAMED", "a"), "topic": register("S", "b")} {
			if !errors.Is(err, reason.SubscriptionInUse) {
				t.Errorf("a change of %s got %v", change, err)
			}
		}
		qmgrtest.Must(t, register("S", "a"))
		r.deliverForAnHour()
		r.Holds("IN", "1 2")
		r.Holds("DEAD", "oversized")
		qmgrtest.Must(t, register("RENAMED", "b"))
	})
}

func TestAConfinedCopyWithoutAPublisherWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const text = topic.TemporaryRoot + "/reply"
		r := newRig(t, "QLOCAL DEAD", "QMGR QM DEADQ=DEAD PSRTYCNT=1")
		_, ann := r.asAnn()
		sub, err := r.engine.Subscriptions.Subscribe(ann, on(text))
		qmgrtest.Must(t, err)
		r.Set("QLOCAL " + sub.Destination().Queue + " MAXDEPTH=0")
		qmgrtest.Must(t, r.tryPublish(waiting.Allow(r.ctx), text, "1"))
		r.deliverForAnHour()
		r.Holds("DEAD", "")
		r.Set("QLOCAL " + sub.Destination().Queue + " MAXDEPTH=9")
		r.deliverForAnHour()
		r.wantBodies(sub, "1")
	})
}
