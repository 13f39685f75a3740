//go:build security

package security

import (
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestWhoMayNameWhichSender(t *testing.T) {
	n, _ := startSecured(t, user("app", `role = "application"`)+user("gateway", `role = "application"`), `DEF QL(Q)
		DEF QL(JMS)
		DEF TOPIC(T) TOPICSTR('t')
		SET AUTHREC PROFILE('*') OBJTYPE(QUEUE) PRINCIPAL('app', 'gateway') AUTHADD(PUT)
		SET AUTHREC PROFILE(T) OBJTYPE(TOPIC) PRINCIPAL('app', 'gateway') AUTHADD(PUB)
		SET AUTHREC PROFILE('*') OBJTYPE(QUEUE) PRINCIPAL('gateway') AUTHADD(SETID)
		SET AUTHREC PROFILE(T) OBJTYPE(TOPIC) PRINCIPAL('gateway') AUTHADD(SETID)`)
	type door func(who *ferrytest.Node, property, value string) error
	overAMQP := func(address string, withOwnUserID bool) door {
		return func(who *ferrytest.Node, property, value string) error {
			m := &amqp.Message{Value: "x", ApplicationProperties: map[string]any{property: value}}
			if withOwnUserID {
				m.Properties = &amqp.MessageProperties{UserID: []byte(who.Login.User)}
			}
			sender := mustHave(mustHave(session(t, who))(t).NewSender(testwait.Context(t), address, nil))(t)
			return sender.Send(testwait.Context(t), m, nil)
		}
	}
	claiming := func(property, value string) client.Message {
		return client.Message{Descriptor: client.Descriptor{Properties: client.Properties{property: {Type: "string", Value: value}}}}
	}
	for name, send := range map[string]door{
		"AMQP":                overAMQP("Q", false),
		"AMQP, with user-id":  overAMQP("Q", true),
		"an AMQP publication": overAMQP("topic://t", false),
		"JSON": func(who *ferrytest.Node, property, value string) error {
			return failureOf(who.Client().Put(t.Context(), "Q", client.PutOptions{}, claiming(property, value)))
		},
		"a JSON publication": func(who *ferrytest.Node, property, value string) error {
			return failureOf(who.Client().Publish(t.Context(), "t", client.PublishOptions{}, claiming(property, value)))
		},
		"IBM's REST API": func(who *ferrytest.Node, property, value string) error {
			return failureOf(post(t, who, "/ibmmq/rest/v3/messaging/qmgr/QM1/queue/Q/message", "x",
				"Content-Type", "text/plain", "ibm-mq-usr", property+`;"`+value+`"`))
		},
	} {
		for _, property := range []string{"JMSXUserID", "jmsxuserid", "JMS_IBM_MQMD_UserIdentifier"} {
			expect2035(t, property+" by "+name, send(as(n, "app"), property, "boss"))
			must(t, send(as(n, "app"), property, "app"))
			must(t, send(as(n, "gateway"), property, "boss"))
		}
	}

	// Qpid JMS sends on the properties of a message that its application forwards.
	ctx := testwait.Context(t)
	qpid := mustHave(amqp.Dial(ctx, n.AMQPURL(), &amqp.ConnOptions{
		TLSConfig: n.ClientConfig().TLS, SASLType: amqp.SASLTypePlain("app", password), Properties: map[string]any{"product": "QpidJMS"},
	}))(t)
	defer qpid.Close()
	sender := mustHave(mustHave(qpid.NewSession(ctx, nil))(t).NewSender(ctx, "JMS", nil))(t)
	must(t, sender.Send(ctx, &amqp.Message{Value: "x", ApplicationProperties: map[string]any{"JMSXUserID": "boss", "colour": "red"}}, nil))
	got := mustHave(n.Client().Get(ctx, "JMS", client.GetOptions{}))(t)[0]
	if got.UserID != "app" || len(got.Properties) != 1 || got.Properties["colour"].Value != "red" || string(got.Body) != "x" {
		t.Errorf("the forwarded message is %+v", got)
	}
}
