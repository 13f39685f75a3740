package route

import (
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

var errNoTopics = reason.Errorf(reason.QMgrNotAvailable, "publish/subscribe has not started yet")

func (r *resolution) topicAlias(def object.Definition) error {
	topics, target := r.topics.Load(), object.Target.Of(def)
	if topics == nil {
		return errNoTopics
	}
	topic, _ := (*topics).TopicString(target)
	if topic == "" {
		return reason.Errorf(reason.UnknownAliasBase, "the TARGET of %s, %s, is no topic object with a TOPICSTR: define it", def, object.Quote(target))
	}
	r.step(func() string { return def.String() + " stands for TOPIC(" + target + ")" })
	return r.topic(topic)
}

func (r *resolution) topic(topic string) error {
	topics := r.topics.Load()
	if topics == nil {
		return errNoTopics
	}
	defaults, lifetime, refusal := (*topics).Publishing(topic)
	r.route.Topic = topic
	r.offerDefaults(defaults)
	r.limitLifetime(lifetime)
	r.step(func() string { return "it is published on " + topic })
	if r.request.Trial && r.request.Explain == nil {
		return nil
	}
	return refusal
}
