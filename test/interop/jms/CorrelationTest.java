import static org.junit.Assert.*;

import jakarta.jms.*;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.*;
import java.nio.charset.StandardCharsets;
import org.junit.Test;

/** JMS on one side of a request and its reply, and IBM's REST calls on the other. */
public class CorrelationTest extends Fixture {
    private static final String CORRELATION_ID = "ibm-mq-md-correlationId", MESSAGE_ID = "ibm-mq-md-messageId";
    private static final String[] IDS = {"order-17", "ID:414d5120514d31202020202020202020a1b2c3d4e5f60718", "ID:414D5120514D31202020202020202020A1B2C3D4E5F60719"};
    private static final HttpClient rest = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private static String call(int version, String method, Queue at, String query, String correlationId, String wanted) throws Exception {
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(System.getenv("FERRY_URL") + "/ibmmq/rest/v" + version
                + "/messaging/qmgr/QM1/queue/" + at.getQueueName() + "/message" + query)).header("ibm-mq-rest-csrf-token", "1");
        if (correlationId != null) request.header(CORRELATION_ID, correlationId).header("Content-Type", "text/plain");
        HttpResponse<String> answer = rest.send(
                request.method(method, HttpRequest.BodyPublishers.ofString(correlationId == null ? "" : "text")).build(), HttpResponse.BodyHandlers.ofString());
        assertEquals(answer.body(), method.equals("POST") ? 201 : 200, answer.statusCode());
        return answer.headers().firstValue(wanted).orElseThrow();
    }

    private Message select(Queue from, String field, String id) throws JMSException {
        try (MessageConsumer consumer = session.createConsumer(from, field + " = '" + id + "'")) {
            return receive(consumer);
        }
    }

    @Test
    public void aRestResponderEchoesEitherId() throws Exception {
        Queue replies = define("");
        MessageProducer producer = session.createProducer(queue);
        for (int version = 1; version <= 3; version++) {
            for (String id : IDS) {
                for (String echoed : new String[] {CORRELATION_ID, MESSAGE_ID}) {
                    Message request = session.createTextMessage("ping");
                    request.setJMSCorrelationID(id);
                    request.setJMSReplyTo(replies);
                    producer.send(request);
                    call(version, "POST", replies, "", call(version, "DELETE", queue, "", null, echoed), MESSAGE_ID);
                    String want = echoed.equals(MESSAGE_ID) ? request.getJMSMessageID() : id;
                    assertEquals(want, select(replies, "JMSCorrelationID", want).getJMSCorrelationID());
                }
            }
        }
    }

    @Test
    public void aJmsResponderEchoesEitherId() throws Exception {
        Queue replies = define("");
        MessageProducer producer = session.createProducer(replies);
        for (String id : IDS) {
            String sent = call(3, "POST", queue, "", id, MESSAGE_ID);
            Message request = select(queue, "JMSMessageID", sent);
            for (String[] pair : new String[][] {{request.getJMSCorrelationID(), id}, {request.getJMSMessageID(), sent}}) {
                Message reply = session.createTextMessage("pong");
                reply.setJMSCorrelationID(pair[0]);
                producer.send(reply);
                String query = "?correlationId=" + pair[1] + "&messageId=" + URLEncoder.encode(reply.getJMSMessageID(), StandardCharsets.UTF_8);
                assertEquals(pair[1].toLowerCase(), call(3, "DELETE", replies, query, null, CORRELATION_ID).toLowerCase());
            }
        }
    }
}
