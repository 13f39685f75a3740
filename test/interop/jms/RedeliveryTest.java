import static org.junit.Assert.*;

import jakarta.jms.*;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.FutureTask;
import org.junit.Before;
import org.junit.Test;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;

/** Restarts, short jobs and lost answers, with the client's default settings. */
public class RedeliveryTest extends Fixture {
    static final String RELAY = "failover:(" + System.getenv("PROXY_URL") + ")?failover.maxReconnectDelay=100&failover.amqpOpenServerListAction=IGNORE";
    static final int MESSAGES = 500;
    Queue aside;

    @Override
    Connection connect(String ignored) throws Exception {
        return super.connect(RELAY);
    }

    @Before
    public void defineWork() throws Exception {
        aside = define("");
        queue = define("BOTHRESH(3) BOQNAME(" + aside.getQueueName() + ")");
    }

    void fill() throws Exception {
        try (Session unit = connection.createSession(Session.SESSION_TRANSACTED)) {
            MessageProducer producer = unit.createProducer(queue);
            for (int n = 0; n < MESSAGES; n++) producer.send(unit.createTextMessage("" + n));
            unit.commit();
        }
    }

    void awaitPrefetch() throws Exception {
        while (status(queue).getInt("uncommitted_gets") < depth(queue)) Thread.yield();
    }

    /** Takes the rest, none of which may have failed. */
    void finish(MessageConsumer consumer, Set<String> done) throws Exception {
        assertEquals(0, depth(aside));
        while (done.size() < MESSAGES) {
            Message message = receive(consumer);
            assertTrue(word(message), message.getIntProperty("JMSXDeliveryCount") <= 2);
            done.add(message.getBody(String.class));
        }
        awaitDepth(queue, 0);
        assertEquals(0, depth(aside));
    }

    @Test
    public void restartsCostASlowConsumerNothing() throws Exception {
        fill();
        MessageConsumer consumer = session.createConsumer(queue);
        for (String event : new String[] {"HAND OVER", "KILL", "HAND OVER"}) {
            awaitPrefetch();
            ask(event);
        }
        awaitPrefetch();
        finish(consumer, new HashSet<>());
    }

    @Test
    public void jobsThatTakeOneMessageCostTheRestNothing() throws Exception {
        fill();
        Set<String> done = new HashSet<>();
        for (int run = 0; run < 6; run++) {
            try (Connection job = connect(URL)) {
                Session own = job.createSession(run % 2 == 0 ? Session.AUTO_ACKNOWLEDGE : Session.SESSION_TRANSACTED);
                MessageConsumer consumer = own.createConsumer(queue);
                awaitPrefetch();
                done.add(receive(consumer).getBody(String.class));
                if (own.getTransacted()) own.commit();
            }
            awaitDepth(queue, MESSAGES - done.size());
        }
        finish(session.createConsumer(queue), done);
    }

    @Test
    public void listenersThatAreShutDownCostTheRestNothing() throws Exception {
        fill();
        Set<String> done = new HashSet<>();
        for (int run = 0; run < 4; run++) {
            CompletableFuture<Message> first = new CompletableFuture<>();
            try (Connection application = connect(URL)) {
                application.stop();
                application.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue).setMessageListener(first::complete);
                awaitPrefetch();
            }
            assertFalse(first.isDone());
        }
        finish(session.createConsumer(queue), done);
    }

    @Test
    public void gracefulShutdownsOfSpringCostTheRestNothing() throws Exception {
        fill();
        Set<String> done = ConcurrentHashMap.newKeySet();
        for (int run = 0; run < 3; run++) {
            DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
            CompletableFuture<Void> working = new CompletableFuture<>();
            container.setConnectionFactory(factory(RELAY));
            container.setDestination(queue);
            container.setSessionTransacted(true);
            container.setMessageListener((SessionAwareMessageListener<Message>) (message, own) -> {
                working.complete(null);
                while (container.isRunning()) Thread.yield();
                done.add(message.getBody(String.class));
            });
            container.afterPropertiesSet();
            container.start();
            working.get();
            awaitPrefetch();
            // As an application context does when it closes.
            CompletableFuture<Void> stopped = new CompletableFuture<>();
            container.stop(() -> stopped.complete(null));
            stopped.get();
            container.destroy();
            assertEquals(run + 1, done.size());
        }
        finish(session.createConsumer(queue), done);
    }

    @Test
    public void aMessageThatEndsItsConsumerIsMovedAsideAlone() throws Exception {
        fill();
        Set<String> done = new HashSet<>();
        for (int run = 0; done.size() < MESSAGES - 1; run++) {
            assertTrue(run < 8);
            Session unit = super.connect(System.getenv("PROXY_URL")).createSession(Session.SESSION_TRANSACTED);
            MessageConsumer consumer = unit.createConsumer(queue);
            for (String body; done.size() < MESSAGES - 1 && !(body = receive(consumer).getBody(String.class)).equals("7"); done.add(body)) unit.commit();
            ask("CUT");
            while (status(queue).getInt("uncommitted_gets") > 0) Thread.yield();
        }
        awaitDepth(aside, 1);
        assertEquals(0, depth(queue));
    }

    @Test
    public void aSendWhoseAcceptanceIsLostIsStoredOnce() throws Exception {
        MessageProducer producer = session.createProducer(queue);
        int sent = 0;
        for (String event : new String[] {"CUT", "KILL AND CUT"}) {
            producer.send(session.createTextMessage("before"));
            ask("MUTE");
            FutureTask<Void> send = new FutureTask<>(() -> {
                producer.send(session.createTextMessage("unanswered"));
                return null;
            });
            new Thread(send).start();
            awaitDepth(queue, sent += 2);
            assertFalse(send.isDone());
            ask(event);
            send.get();
            assertEquals(sent, depth(queue));
        }
    }
}
