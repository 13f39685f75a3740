import static org.junit.Assert.*;

import jakarta.jms.*;
import java.util.ArrayList;
import java.util.List;
import javax.net.ssl.SSLException;
import org.junit.After;
import org.junit.Test;
import org.junit.function.ThrowingRunnable;

/** Logins and authority over amqps. The users shop and till may put to and get from ORDERS and AMQ.**. */
public class TlsTest {
    private static final String STORES = System.getenv("STORES"), OTHER_STORES = System.getenv("OTHER_STORES");
    private static final String PASSWORD = "correct horse";
    private static final String URL = trusting(STORES);

    private final List<Connection> connections = new ArrayList<>();

    private static String trusting(String stores) {
        return Fixture.URL + "?transport.trustStoreLocation=" + stores + "/trust.p12&transport.trustStorePassword=changeit";
    }

    private static String withCertificate(String stores) {
        return URL + "&transport.keyStoreLocation=" + stores + "/shop.p12&transport.keyStorePassword=changeit";
    }

    private Session logIn(String url, String user, String secret) throws Exception {
        Connection made = Fixture.factory(url).createConnection(user, secret);
        connections.add(made);
        made.start();
        return made.createSession();
    }

    @After
    public void close() throws Exception {
        for (Connection each : connections) each.close();
    }

    private static void refused(String words, ThrowingRunnable action) {
        String message = assertThrows(JMSSecurityException.class, action).getMessage();
        assertTrue(message, message.contains(words));
    }

    /** Sends a message to ORDERS and gets it back. */
    private static Message roundTrip(Session session, Message message) throws Exception {
        Queue orders = session.createQueue("ORDERS");
        session.createProducer(orders).send(message);
        try (MessageConsumer consumer = session.createConsumer(orders)) {
            return Fixture.receive(consumer);
        }
    }

    /** Checks that the session may use ORDERS, and that the refusal of PAYROLL names the user. */
    private static void assertUser(String user, Session session) throws Exception {
        assertEquals("order", Fixture.word(roundTrip(session, session.createTextMessage("order"))));
        refused("user \"" + user + "\" may not", () -> session.createProducer(session.createQueue("PAYROLL")));
    }

    @Test
    public void aPassword() throws Exception {
        assertUser("shop", logIn(URL, "shop", PASSWORD));
        assertThrows(JMSSecurityException.class, () -> logIn(URL, "shop", "wrong"));
        assertThrows(JMSSecurityException.class, () -> logIn(URL, null, null));
    }

    @Test
    public void aToken() throws Exception {
        Session admin = logIn(URL, "admin", System.getenv("TOKEN"));
        Fixture.send(admin, admin.createQueue("PAYROLL"), "salary");
        assertThrows(JMSSecurityException.class, () -> logIn(URL, "till", System.getenv("TOKEN")));
    }

    @Test
    public void aCertificate() throws Exception {
        assertUser("shop", logIn(withCertificate(STORES), null, null));
        assertUser("shop", logIn(withCertificate(STORES) + "&amqp.saslMechanisms=EXTERNAL", null, null));
        assertUser("till", logIn(withCertificate(STORES) + "&amqp.saslMechanisms=PLAIN", "till", PASSWORD));
        assertThrows(JMSException.class, () -> logIn(withCertificate(OTHER_STORES), null, null));
    }

    @Test
    public void failoverTakesTheSameOptions() throws Exception {
        assertUser("shop", logIn("failover:(" + URL + ")", "shop", PASSWORD));
    }

    @Test
    public void anUntrustedServer() {
        for (String url : List.of(trusting(OTHER_STORES), Fixture.URL)) {
            Throwable refusal = assertThrows(JMSException.class, () -> logIn(url, "shop", PASSWORD)), cause = refusal;
            while (cause != null && !(cause instanceof SSLException)) cause = cause.getCause();
            assertNotNull(refusal.toString(), cause);
        }
    }

    @Test
    public void nobodyPassesForAnotherSender() throws Exception {
        Session shop = logIn(URL + "&jms.populateJMSXUserID=true", "shop", PASSWORD), till = logIn(URL, "till", PASSWORD);
        for (Session session : List.of(shop, till)) {
            Message forged = session.createMessage();
            forged.setStringProperty("JMSXUserID", "admin");
            assertEquals(session == shop ? "shop" : null, roundTrip(session, forged).getStringProperty("JMSXUserID"));
        }
        Message forwarded = roundTrip(till, roundTrip(shop, shop.createMessage()));
        assertNull(forwarded.getStringProperty("JMSXUserID"));
    }

    @Test
    public void onlyItsConnectionReadsATemporaryQueue() throws Exception {
        Session shop = logIn(URL, "shop", PASSWORD), till = logIn(URL, "till", PASSWORD);
        TemporaryQueue replies = shop.createTemporaryQueue();
        Fixture.send(till, till.createQueue(replies.getQueueName()), "reply");
        for (Session other : List.of(till, logIn(URL, "shop", PASSWORD))) {
            refused("only the connection or lease that made it", () -> other.createConsumer(other.createQueue(replies.getQueueName())));
        }
        assertEquals("reply", Fixture.word(Fixture.receive(shop.createConsumer(replies))));
    }

    @Test
    public void whatATemporaryQueuesOwnerRejectsIsNoDeadLetter() throws Exception {
        Session shop = logIn(URL + "&jms.redeliveryPolicy.maxRedeliveries=0&jms.redeliveryPolicy.outcome=REJECTED", "shop", PASSWORD);
        Session unit = connections.get(0).createSession(Session.SESSION_TRANSACTED);
        TemporaryQueue own = shop.createTemporaryQueue();
        MessageProducer producer = shop.createProducer(own);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        producer.send(shop.createTextMessage("rejected"));
        MessageConsumer consumer = unit.createConsumer(own);
        assertEquals("rejected", Fixture.word(Fixture.receive(consumer)));
        unit.rollback();
        producer.send(shop.createTextMessage("next"));
        assertEquals("next", Fixture.word(Fixture.receive(consumer)));
        unit.commit();
    }
}
