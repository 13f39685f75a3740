import static org.junit.Assert.*;

import jakarta.jms.*;
import org.junit.*;

/** The connection is to a member with no instance. Each test has a queue of its own name, which the hosts have filled. */
public class ThroughTest extends Fixture {
    private static String sorted(String words) {
        return String.join(" ", java.util.Arrays.stream(words.split(" ")).sorted().toList());
    }

    @Test
    public void receiveNoWaitAsksTheHosts() throws Exception {
        assertEquals("a1 a2 b1 b2", sorted(drain(session.createConsumer(session.createQueue("NOWAIT")))));
    }

    @Test
    public void aConsumerWithoutPrefetchDrawsOneAtATime() throws Exception {
        Queue cluster = session.createQueue("PULL");
        MessageConsumer consumer = connect(URL + "?jms.prefetchPolicy.all=0").createSession().createConsumer(cluster);
        String first = word(consumer.receiveNoWait()), second = word(receive(consumer));
        assertEquals("a1 a2 b1 b2", sorted(first + " " + second + " " + browse(cluster, null)));
        drain(consumer);
        assertNull(consumer.receive(50));
    }

    @Test
    public void aRollbackDeliversAgain() throws Exception {
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = transacted.createConsumer(transacted.createQueue("TRANSACTED"), "JMSCorrelationID = 'b2'");
        assertEquals("b2", word(receive(consumer)));
        transacted.rollback();
        assertEquals("b2#2", word(receive(consumer)));
        transacted.commit();
        assertNull(consumer.receiveNoWait());
    }

    @Test
    public void aBrowserSeesEveryInstance() throws Exception {
        assertEquals("a1 a2 b1 b2", browse(session.createQueue("BROWSED"), null));
        assertEquals("b1", browse(session.createQueue("BROWSED"), "JMSCorrelationID = 'b1'"));
        Session onHost = connect(System.getProperty("host")).createSession();
        for (String name : new String[] {"BROWSED", "BROWSED@*"}) {
            int count = java.util.Collections.list((java.util.Enumeration<?>) onHost.createBrowser(onHost.createQueue(name)).getEnumeration()).size();
            assertEquals(name.endsWith("*") ? 4 : 2, count);
        }
    }
}
