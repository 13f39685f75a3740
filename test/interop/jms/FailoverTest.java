import static org.junit.Assert.*;

import jakarta.jms.*;
import org.junit.Test;

public class FailoverTest extends Fixture {
    @Test
    public void sessionsCarryOnAfterARestart() throws Exception {
        Queue other = define("");
        Connection lasting = connect("failover:(" + URL + ")?failover.maxReconnectDelay=100");
        Session auto = lasting.createSession(), unit = lasting.createSession(Session.SESSION_TRANSACTED);
        MessageProducer producer = auto.createProducer(queue), transacted = unit.createProducer(other);
        MessageConsumer consumer = unit.createConsumer(queue);
        for (String signal : new String[] {"KILL", "TERM"}) {
            producer.send(auto.createTextMessage("before"));
            assertEquals("before", word(receive(consumer)));
            transacted.send(unit.createTextMessage("undone"));
            ask(signal);
            producer.send(auto.createTextMessage("after"));
            assertThrows(TransactionRolledBackException.class, unit::commit);

            assertEquals("before#2 after", drain(consumer));
            transacted.send(unit.createTextMessage(signal));
            unit.commit();
            assertEquals(0, depth(queue));
        }
        assertEquals("KILL TERM", drain(auto.createConsumer(other)));
    }

    @Test
    public void aRequesterReadsItsTemporaryQueueAfterARestart() throws Exception {
        String url = "failover:(" + URL + ")?failover.maxReconnectDelay=100";
        Session requester = connect(url).createSession(), responder = connect(url).createSession();
        TemporaryQueue replies = requester.createTemporaryQueue();
        MessageProducer asking = requester.createProducer(queue), answering = responder.createProducer(null);
        MessageConsumer answers = requester.createConsumer(replies), requests = responder.createConsumer(queue);
        ask("KILL");
        asking.send(requester.createTextMessage("reconnected")); // Only then has the temporary queue its new name.
        assertEquals("reconnected", word(receive(requests)));

        Message request = requester.createTextMessage("ping");
        request.setJMSReplyTo(replies);
        asking.send(request);
        answering.send(receive(requests).getJMSReplyTo(), responder.createTextMessage("pong"));
        assertEquals("pong", word(receive(answers)));
    }
}
