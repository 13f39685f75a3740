import static org.junit.Assert.*;

import jakarta.jms.*;
import java.net.URI;
import java.net.http.*;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Hashtable;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.atomic.AtomicInteger;
import javax.naming.InitialContext;
import org.json.JSONObject;
import org.junit.*;
import org.junit.rules.Timeout;

/** Gives each test a queue and a connection. The provider is named only in the example's jndi.properties. */
public abstract class Fixture {
    static final String URL = System.getenv("AMQP_URL");
    static final long TIMEOUT_MS = 15_000;
    private static final AtomicInteger queues = new AtomicInteger();
    private static final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).followRedirects(HttpClient.Redirect.NORMAL).build();

    @Rule public final Timeout timeout = Timeout.millis(2 * TIMEOUT_MS);
    private final List<Connection> connections = new ArrayList<>();
    Connection connection;
    Session session;
    Queue queue;

    @Before
    public void open() throws Exception {
        connection = connect(URL);
        session = connection.createSession();
        queue = define("");
    }

    @After
    public void close() throws Exception {
        for (Connection each : connections) each.close();
    }

    static ConnectionFactory factory(String url) throws Exception {
        Hashtable<String, String> settings = new Hashtable<>();
        settings.put("connectionfactory.factory", url);
        return (ConnectionFactory) new InitialContext(settings).lookup("factory");
    }

    Connection connect(String url) throws Exception {
        Connection made = factory(url).createConnection();
        connections.add(made);
        made.start();
        return made;
    }

    Queue define(String attributes) throws Exception {
        String name = "Q" + queues.incrementAndGet();
        mqsc("DEFINE QLOCAL(" + name + ") " + attributes);
        return session.createQueue(name);
    }

    /** Has the Go test do something to the queue managers. */
    static void ask(String action) throws Exception {
        System.out.println("\n" + action);
        assertEquals('\n', System.in.read());
    }

    static void mqsc(String command) throws Exception {
        JSONObject answer = http("POST", "mqsc", command);
        assertEquals(answer.toString(), 0, answer.getInt("reason"));
    }

    static JSONObject http(String method, String path, Object body) throws Exception {
        HttpResponse<String> answer = http.send(
                HttpRequest.newBuilder(URI.create(System.getenv("FERRY_URL") + "/v1/" + path)).header("Ferry-CSRF", "1")
                        .method(method, HttpRequest.BodyPublishers.ofString(body.toString())).build(),
                HttpResponse.BodyHandlers.ofString());
        assertEquals(answer.body(), 2, answer.statusCode() / 100);
        return new JSONObject(answer.body());
    }

    static JSONObject status(Queue of) throws Exception {
        return http("GET", "queues/" + of.getQueueName(), "").getJSONObject("status");
    }

    static int depth(Queue of) throws Exception {
        return status(of).getInt("depth");
    }

    static void awaitDepth(Queue of, int want) throws Exception {
        while (depth(of) != want) Thread.yield();
    }

    /** Sends a message for each word. */
    static void send(Session on, Destination to, String words) throws JMSException {
        try (MessageProducer producer = on.createProducer(to)) {
            for (String word : words.split(" ")) producer.send(on.createTextMessage(word));
        }
    }

    static Message receive(MessageConsumer from) throws JMSException {
        Message message = from.receive(TIMEOUT_MS);
        assertNotNull("no message came", message);
        return message;
    }

    /** Gets all that a consumer can get now, and returns the texts with blanks between them. */
    static String drain(MessageConsumer from) throws JMSException {
        StringJoiner words = new StringJoiner(" ");
        for (Message message; (message = from.receiveNoWait()) != null; ) words.add(word(message));
        return words.toString();
    }

    String browse(Queue of, String selector) throws JMSException {
        StringJoiner words = new StringJoiner(" ");
        try (QueueBrowser browser = session.createBrowser(of, selector)) {
            for (Object message : Collections.list((java.util.Enumeration<?>) browser.getEnumeration())) words.add(word((Message) message));
        }
        return words.toString();
    }

    /** Gives a message's text, and after a # its delivery count if it is redelivered. */
    static String word(Message message) throws JMSException {
        int count = message.getIntProperty("JMSXDeliveryCount");
        assertEquals(count > 1, message.getJMSRedelivered());
        return message.getBody(String.class) + (count > 1 ? "#" + count : "");
    }
}
