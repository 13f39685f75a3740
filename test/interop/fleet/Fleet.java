import jakarta.jms.*;
import java.io.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import javax.naming.InitialContext;

/**
 * Runs producers and consumers of the queue WORK, each on a connection of its own, and checks every message. It answers each
 * line of its input with a line that begins with "= ". Its arguments are an address, and the values of
 * failover.amqpOpenServerListAction that the connections take in turn.
 *
 * <pre>
 * producer MODE MILLIS   sends, and pauses that long after each message
 * consumer MODE MILLIS   works that long on each message
 * flow                   waits until every producer has sent, and 100 more messages have been received
 * down, up               stop and start the clock by which messages age, around a member's absence
 * finish                 stops the producers, waits for their messages, and reports
 * </pre>
 */
public class Fleet {
    private static final int TICK_MS = 100, BATCH = 5;
    private static final Semaphore backlog = new Semaphore(3000);
    private static final Set<Integer> sent = ConcurrentHashMap.newKeySet(), received = ConcurrentHashMap.newKeySet();
    private static final List<String> faults = new CopyOnWriteArrayList<>();
    private static final List<Thread> producers = new ArrayList<>(), consumers = new ArrayList<>();
    private static final List<AtomicInteger> sends = new ArrayList<>();
    private static final AtomicInteger numbers = new AtomicInteger(), ticks = new AtomicInteger(), longestWait = new AtomicInteger();
    private static final AtomicInteger rollbacks = new AtomicInteger();
    private static volatile boolean memberDown, producing = true, consuming = true;

    interface Task {
        void run() throws Exception;
    }

    public static void main(String[] args) throws Exception {
        // Ticks are counted, so that a machine that is paused ages no message.
        start(() -> {
            for (; ; Thread.sleep(TICK_MS)) if (!memberDown) ticks.incrementAndGet();
        });
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        int connections = 0;
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            String answer = "done";
            String url = "failover:(" + args[0] + ")?failover.amqpOpenServerListAction=" + args[1 + connections % (args.length - 1)];
            if (words.length == 3) connections++;
            switch (words[0]) {
                case "producer" -> produce(connect(url, words[1]), words[1], Integer.parseInt(words[2]));
                case "consumer" -> consume(connect(url, words[1]), words[1], Integer.parseInt(words[2]));
                case "flow" -> awaitFlow();
                case "down", "up" -> memberDown = words[0].equals("down");
                default -> answer = finish();
            }
            System.out.println("= " + answer);
        }
    }

    private static Connection connect(String url, String mode) throws Exception {
        String options = switch (mode) {
            case "async" -> "&jms.forceAsyncSend=true";
            case "pull" -> "&jms.prefetchPolicy.all=0";
            default -> "";
        };
        Hashtable<String, String> settings = new Hashtable<>();
        settings.put("connectionfactory.factory", url + "&jms.clientIDPrefix=work:" + options);
        Connection connection = ((ConnectionFactory) new InitialContext(settings).lookup("factory")).createConnection();
        connection.setExceptionListener(Fleet::fault);
        connection.start();
        return connection;
    }

    private static Thread start(Task task) {
        Thread thread = new Thread(() -> {
            try {
                task.run();
            } catch (Exception e) {
                fault(e);
            }
        });
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    private static void fault(Object what) {
        if (faults.size() < 10) {
            System.out.println(what);
            faults.add(what.toString());
        }
    }

    private static void produce(Connection connection, String mode, int pause) throws Exception {
        boolean transacted = mode.equals("transacted");
        Session session = connection.createSession(transacted ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE);
        Destination queue = session.createQueue("WORK");
        MessageProducer producer = session.createProducer(mode.equals("anonymous") ? null : queue);
        CompletionListener completion = new CompletionListener() {
            public void onCompletion(Message message) {}

            public void onException(Message message, Exception e) {
                fault(e);
            }
        };
        AtomicInteger count = new AtomicInteger();
        sends.add(count);
        producers.add(start(() -> {
            while (producing) {
                if (pause > 0) Thread.sleep(pause);
                backlog.acquire();
                int number = numbers.incrementAndGet();
                Message message = session.createMessage();
                message.setIntProperty("number", number);
                message.setIntProperty("tick", ticks.get());
                switch (mode) {
                    case "anonymous" -> producer.send(queue, message);
                    case "callback" -> producer.send(message, completion);
                    case "reopening" -> {
                        try (MessageProducer once = session.createProducer(queue)) {
                            once.send(message);
                        }
                    }
                    default -> producer.send(message);
                }
                try {
                    if (transacted) session.commit();
                    sent.add(number);
                    count.incrementAndGet();
                } catch (TransactionRolledBackException e) {
                    rollbacks.incrementAndGet(); // The message must then never arrive.
                    backlog.release();
                }
            }
            producer.close();
            connection.close();
        }));
    }

    private static void work(Message message, int millis) {
        try {
            int number = message.getIntProperty("number");
            longestWait.accumulateAndGet(ticks.get() - message.getIntProperty("tick"), Math::max);
            if (!received.add(number)) fault(number + " came twice");
            if (message.getJMSRedelivered()) fault(number + " is marked as redelivered");
            Thread.sleep(millis);
            backlog.release();
        } catch (JMSException | InterruptedException e) {
            fault(e);
        }
    }

    private static void settle(Session session, Message last) throws JMSException {
        if (session.getTransacted()) session.commit();
        else last.acknowledge();
    }

    private static void consume(Connection connection, String mode, int millis) throws Exception {
        int kind = switch (mode) {
            case "transacted", "transacted-listener", "batch" -> Session.SESSION_TRANSACTED;
            case "client", "client-listener" -> Session.CLIENT_ACKNOWLEDGE;
            default -> Session.AUTO_ACKNOWLEDGE;
        };
        Session session = connection.createSession(kind);
        MessageConsumer consumer = session.createConsumer(session.createQueue("WORK"));
        boolean listens = mode.endsWith("listener");
        if (listens) {
            consumer.setMessageListener(message -> {
                work(message, millis);
                try {
                    settle(session, message);
                } catch (JMSException e) {
                    fault(e);
                }
            });
        }
        consumers.add(start(() -> {
            for (int open = 0; consuming || open > 0; ) {
                if (listens) {
                    Thread.sleep(TICK_MS);
                    continue;
                }
                Message message = consumer.receive(500);
                if (message != null) {
                    work(message, millis);
                    open++;
                }
                if (open > 0 && (message == null || open == BATCH || !mode.equals("batch"))) {
                    settle(session, message);
                    open = 0;
                }
            }
            consumer.close();
            connection.close();
        }));
    }

    private static void awaitFlow() throws Exception {
        int target = received.size() + 100;
        for (AtomicInteger count : sends) {
            for (int before = count.get(); count.get() == before && faults.isEmpty(); ) Thread.sleep(10);
        }
        while (received.size() < target && faults.isEmpty()) Thread.sleep(10);
    }

    private static String finish() throws Exception {
        producing = false;
        for (Thread producer : producers) producer.join();
        int size = -1;
        for (int quietSince = 0; !received.containsAll(sent) && ticks.get() - quietSince < 40_000 / TICK_MS || size < 0; Thread.sleep(10)) {
            if (size != received.size()) quietSince = ticks.get();
            size = received.size();
        }
        consuming = false;
        for (Thread consumer : consumers) consumer.join();
        if (!received.equals(sent)) fault(sent.size() + " were sent, and " + received.size() + " received");
        return "sent " + sent.size() + " rollbacks " + rollbacks + " wait " + longestWait.get() * TICK_MS + " faults " + faults.size();
    }
}
