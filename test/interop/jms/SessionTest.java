import static org.junit.Assert.*;

import jakarta.jms.*;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.Test;

public class SessionTest extends Fixture {
    private static String numbers(int count, String suffix) {
        return IntStream.range(0, count).mapToObj(i -> i + suffix).collect(Collectors.joining(" "));
    }

    @Test
    public void aTransactionMayOpenAConsumerForEachMessageOfAGroup() throws Exception {
        for (String prefetch : new String[] {"0", "1", "1000"}) {
            MessageProducer producer = session.createProducer(queue);
            for (String word : "a1 a2 b1 a3".split(" ")) {
                Message message = session.createTextMessage(word);
                message.setStringProperty("JMSXGroupID", word.substring(0, 1));
                producer.send(message);
            }
            Session unit = connect(URL + "?jms.prefetchPolicy.all=" + prefetch).createSession(Session.SESSION_TRANSACTED);
            for (String word : "a1 a2 b1 a3".split(" ")) {
                try (MessageConsumer consumer = unit.createConsumer(queue)) {
                    assertEquals(word, receive(consumer).getBody(String.class));
                }
            }
            unit.commit();
            unit.close();
            assertEquals(0, depth(queue));
        }
    }

    @Test
    public void aCommitSpansQueues() throws Exception {
        Queue left = define(""), right = define("");
        send(session, queue, "a b");
        Session unit = connection.createSession(Session.SESSION_TRANSACTED);
        assertEquals("a b", drain(unit.createConsumer(queue)));
        send(unit, left, "c d");
        send(unit, right, "e");
        assertEquals("", browse(left, null));
        unit.commit();
        assertEquals(0, depth(queue));
        assertEquals("c d", browse(left, null));
        assertEquals("e", browse(right, null));
    }

    @Test
    public void aRollbackKeepsOrderAndCountsOnlyWhatWasSeen() throws Exception {
        Queue out = define("");
        send(session, queue, "a b c d");
        Session unit = connection.createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = unit.createConsumer(queue);
        receive(consumer);
        receive(consumer);
        send(unit, out, "x");
        unit.rollback();
        assertEquals(0, depth(out));
        assertEquals("a#2 b#2 c d", drain(consumer));
        unit.rollback();
        assertEquals("a#3 b#3 c#2 d#2", drain(consumer));
        unit.commit();
        assertEquals(0, depth(queue));
    }

    @Test
    public void rollbacksKeepOrderBeyondThePrefetch() throws Exception {
        Session unit = connect(URL + "?jms.prefetchPolicy.all=7").createSession(Session.SESSION_TRANSACTED);
        send(unit, queue, numbers(100, ""));
        unit.commit();
        MessageConsumer consumer = unit.createConsumer(queue);
        for (int i = 0; i < 100; i++) {
            assertEquals(i + "", word(receive(consumer)));
            unit.rollback();
            assertEquals(i + "#2", word(receive(consumer)));
            unit.commit();
        }
    }

    @Test
    public void aTransactionOutlivesItsConsumerButNotItsSession() throws Exception {
        send(session, queue, "a b c");
        Session unit = connection.createSession(Session.SESSION_TRANSACTED);
        try (MessageConsumer consumer = unit.createConsumer(queue)) {
            receive(consumer);
        }
        unit.commit();
        assertEquals("b", word(receive(unit.createConsumer(queue))));
        send(unit, queue, "x");
        unit.close();
        assertEquals("b#2 c", browse(queue, null));
    }

    @Test
    public void clientAcknowledgeAndRecover() throws Exception {
        send(session, queue, "a b c");
        Session manual = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = manual.createConsumer(queue);
        receive(consumer).acknowledge();
        receive(consumer);
        manual.recover();
        assertEquals("b#2", word(receive(consumer)));
        manual.close();
        assertEquals("b#2 c", browse(queue, null));
    }

    @Test
    public void whatWasOnlyPrefetchedIsNotRedelivered() throws Exception {
        send(session, queue, "a b c d");
        try (MessageConsumer consumer = session.createConsumer(queue)) {
            assertEquals("a", word(receive(consumer)));
        }
        try (Session brief = connection.createSession()) {
            assertEquals("b", word(receive(brief.createConsumer(queue))));
        }
        assertEquals("c d", browse(queue, null));
    }

    @Test
    public void whatWasSeenIsRedeliveredHoweverItsConsumerEnds() throws Exception {
        for (int mode : new int[] {Session.CLIENT_ACKNOWLEDGE, Session.SESSION_TRANSACTED}) {
            for (int first = 0; first < 3; first++) {
                send(session, queue, "a");
                Connection brief = connect(URL);
                Session unfinished = brief.createSession(mode);
                MessageConsumer consumer = unfinished.createConsumer(queue);
                receive(consumer);
                AutoCloseable[] parts = {consumer, unfinished, brief};
                for (int i = first; i < 3; i++) parts[i].close();
                try (MessageConsumer next = session.createConsumer(queue)) {
                    assertTrue(mode + " " + first, receive(next).getJMSRedelivered());
                }
            }
        }
    }

    @Test
    public void individualAcknowledgeMarksWhatItRecovers() throws Exception {
        final int individualAcknowledge = 101;
        send(session, queue, "a b c");
        try (Session manual = connection.createSession(individualAcknowledge); MessageConsumer consumer = manual.createConsumer(queue)) {
            receive(consumer);
            receive(consumer).acknowledge();
            manual.recover();
        }
        assertEquals("a#2 c", browse(queue, null));
    }

    @Test
    public void selectors() throws Exception {
        MessageProducer producer = session.createProducer(queue);
        String lastId = null;
        for (int i = 0; i < 4; i++) {
            Message message = session.createTextMessage("m" + i);
            message.setIntProperty("n", i);
            if (i > 0) message.setStringProperty("region", i == 1 ? "north" : "it's_south");
            message.setJMSType("t" + i % 2);
            message.setJMSCorrelationID(i == 2 ? "ID:mine" : "c" + i);
            producer.send(message, i == 3 ? DeliveryMode.NON_PERSISTENT : DeliveryMode.PERSISTENT, 4, 0);
            lastId = message.getJMSMessageID();
        }
        awaitDepth(queue, 4);
        String[][] cases = {
            {"n * 2 BETWEEN 2 AND 4.5", "m1 m2"}, {"region IS NULL", "m0"}, {"NOT (region = 'north')", "m2 m3"},
            {"region LIKE 'it''s!_%' ESCAPE '!' AND JMSType IN ('t1')", "m3"}, {"JMSCorrelationID = 'c1'", "m1"},
            {"JMSCorrelationID = 'ID:mine'", "m2"}, {"JMSMessageID = '" + lastId + "'", "m3"},
            {"JMSDeliveryMode = 'NON_PERSISTENT' OR JMSPriority <> 4 OR JMSTimestamp = 0", "m3"}, {"", "m0 m1 m2 m3"},
        };
        for (String[] each : cases) assertEquals(each[0], each[1], browse(queue, each[0]));
        MessageConsumer picky = session.createConsumer(queue, "n > 1 OR n IS NULL");
        assertEquals("m2 m3", drain(picky));
        send(session, queue, "late");
        assertEquals("late", word(receive(picky)));
        assertEquals("m0 m1", browse(queue, null));
    }

    @Test
    public void aBrowserSeesMoreThanItsPrefetchAndTakesNothing() throws Exception {
        assertEquals("", browse(queue, null));
        Session unit = connection.createSession(Session.SESSION_TRANSACTED);
        send(unit, queue, numbers(2500, ""));
        unit.commit();
        assertEquals(numbers(2500, ""), browse(queue, null));
        assertEquals(numbers(2500, ""), drain(session.createConsumer(queue)));
    }

    @Test
    public void withoutPrefetchEachReceiveAsks() throws Exception {
        Session pulling = connect(URL + "?jms.prefetchPolicy.all=0").createSession();
        MessageConsumer one = pulling.createConsumer(queue), other = pulling.createConsumer(queue);
        assertNull(one.receiveNoWait());
        assertNull(other.receive(20));
        send(session, queue, "a b c");
        assertEquals("a", word(other.receiveNoWait()));
        assertEquals("b", word(one.receive()));
        assertEquals("c", drain(other));
    }

    @Test
    public void aListenerThatThrowsGetsTheMessageAgain() throws Exception {
        BlockingQueue<Message> heard = new LinkedBlockingQueue<>();
        boolean[] thrown = {false};
        connection.createSession().createConsumer(queue).setMessageListener(message -> {
            if (!thrown[0]) {
                thrown[0] = true;
                throw new RuntimeException("once");
            }
            heard.add(message);
        });
        for (String word : "a b c".split(" ")) {
            send(session, queue, word);
            assertEquals(word, heard.take().getBody(String.class));
        }
        awaitDepth(queue, 0);
    }

    @Test
    public void aMessagePastItsRedeliveriesCanBeRejectedToTheDeadLetterQueue() throws Exception {
        Queue dead = define("");
        mqsc("ALTER QMGR DEADQ(" + dead.getQueueName() + ")");
        send(session, queue, "poison");
        Session unit = connect(URL + "?jms.redeliveryPolicy.maxRedeliveries=1&jms.redeliveryPolicy.outcome=REJECTED")
                .createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = unit.createConsumer(queue);
        for (String want : new String[] {"poison", "poison#2", ""}) {
            assertEquals(want, drain(consumer));
            unit.rollback();
        }
        assertEquals("poison", receive(session.createConsumer(dead)).getBody(String.class));
        assertEquals(0, depth(queue));
    }

    @Test
    public void anAnonymousProducerTakesEveryFormOfAddress() throws Exception {
        MessageProducer producer = session.createProducer(null);
        for (String form : new String[] {"%s", "/queues/%s", "%s@QM1", "queue:///%s?targetClient=1", "queue://QM1/%s"}) {
            Queue named = session.createQueue(String.format(form, queue.getQueueName()));
            producer.send(named, session.createTextMessage(form));
            try (MessageConsumer consumer = session.createConsumer(named)) {
                assertEquals(form, drain(consumer));
            }
        }
    }

    @Test
    public void asynchronousSendsCompleteInOrder() throws Exception {
        BlockingQueue<Object> outcomes = new LinkedBlockingQueue<>();
        MessageProducer producer = session.createProducer(define("MAXDEPTH(2000)"));
        for (int i = 0; i <= 2000; i++) {
            producer.send(session.createTextMessage(i + ""), new CompletionListener() {
                public void onCompletion(Message message) { outcomes.add(message); }
                public void onException(Message message, Exception refusal) { outcomes.add(refusal); }
            });
        }
        for (int i = 0; i < 2000; i++) assertEquals(i + "", ((TextMessage) outcomes.take()).getText());
        assertTrue(outcomes.take() instanceof ResourceAllocationException);
    }

    @Test
    public void presettledAndWithoutSasl() throws Exception {
        Session loose = connect(URL + "?amqp.saslLayer=false&jms.presettlePolicy.presettleAll=true").createSession();
        send(loose, queue, "a b");
        awaitDepth(queue, 2);
        assertEquals("a b", drain(loose.createConsumer(queue)));
        assertEquals(0, depth(queue));
    }
}
