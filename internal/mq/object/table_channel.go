package object

import "regexp"

const (
	clusterEnds = clusterSender | clusterReceiver
	// A cluster receiver has a sender's attributes too: partners build their senders from it.
	sending     = sender | server | clusterEnds
	receiving   = receiver | requester | clusterReceiver
	messageEnds = sending | receiving
	clientEnds  = serverConn | clientConn
	calling     = sending | requester | clientConn
	ibmProtocol = messageEnds | clientEnds
	// doorChannels can govern applications.
	doorChannels = serverConn | amqpChannel

	noSNA = "it belongs to SNA, and Ferry speaks only TCP"
)

var channelTypeAttribute = choice("CHLTYPE", "type", "SDR RCVR SVR RQSTR CLUSSDR CLUSRCVR SVRCONN CLNTCONN AMQP", "The channel type. It cannot be altered").readOnly()

var transportAttribute = choice("TRPTYPE", "transport", "TCP LU62 NETBIOS SPX", "The transport type").except("LU62 NETBIOS SPX", Refused, onlyTCP)

func checkConnName(conname string) error {
	_, err := ParseConnName(conname)
	return err
}

var channelTable = []Attribute{
	channelTypeAttribute,
	text("DESCR", "description", 64, "A free-text description"),
	transportAttribute.on(ibmProtocol),
	text("CONNAME", "connection_name", 264, "The partner's address as host(port), or several separated by commas. In a cluster receiver, the address at which others reach this queue manager").checkedBy(checkConnName).on(calling),
	objectName("XMITQ", "transmission_queue", "The transmission queue whose messages the channel sends").on(sender | server),
	number("MAXMSGL", "max_message_length", 0, LargestMessage, defaultMaxMessage, "The longest message that the channel carries, in bytes. 0 means the queue manager's MAXMSGL, and is what SYSTEM.DEF.SVRCONN and SYSTEM.DEF.AMQP start with"),
	number("BATCHSZ", "batch_size", 1, 9999, 50, "The maximum number of messages in a batch").on(messageEnds),
	number("BATCHLIM", "batch_limit", 0, 999999, 5000, "The amount of data, in kilobytes, at which a batch is closed. 0 means no limit").on(sending),
	number("BATCHINT", "batch_interval", 0, unlimited, 0, "How long, in milliseconds, a batch stays open for more messages").on(sending),
	number("HBINT", "heartbeat_interval", 0, 999999, 300, "The time between heartbeats on an idle channel, in seconds. 0 means no heartbeats").on(messageEnds),
	number("HBINT", "heartbeat_interval", 0, 999999, 300, "The time between heartbeats on an idle channel, in seconds. 0 means no heartbeats").on(clientEnds).kept(tuning, "AMQP and HTTP find dead connections by their own time-outs"),
	number("DISCINT", "disconnect_interval", 0, 999999, 6000, "How long, in seconds, the channel may be idle before it disconnects. 0 means never").on(sending),
	number("DISCINT", "disconnect_interval", 0, 999999, 0, "How long, in seconds, a client may be idle before it is disconnected").on(serverConn).kept(tuning, "an idle HTTP client holds nothing, and units of work, holds and leases have time-outs of their own"),
	number("SHORTRTY", "short_retry_count", 0, unlimited, 10, "How many times the channel retries a failed connection at the interval SHORTTMR").on(sending),
	number("SHORTTMR", "short_retry_interval", 0, unlimited, 60, "The time between short retries, in seconds").on(sending),
	number("LONGRTY", "long_retry_count", 0, unlimited, unlimited, "How many more times the channel retries at the interval LONGTMR, once the short retries are used up").on(sending),
	number("LONGTMR", "long_retry_interval", 0, unlimited, 1200, "The time between long retries, in seconds").on(sending),
	number("MRRTY", "message_retry_count", 0, unlimited, 10, "How many times the receiving end retries a put to a full or put-inhibited queue").on(receiving),
	number("MRTMR", "message_retry_interval", 0, unlimited, 1000, "The time between the retries of MRRTY, in milliseconds").on(receiving),
	choice("NPMSPEED", "nonpersistent_speed", "FAST NORMAL", "With FAST, non-persistent messages may be lost when the channel fails. With NORMAL they are not").on(messageEnds),
	toggle("USEDLQ", "use_dead_letter_queue", yesNo, true, "Whether messages that the channel cannot deliver go to the dead-letter queue").on(messageEnds),

	objectName("CLUSTER", "cluster", "The cluster that the channel belongs to").on(clusterEnds),
	number("CLWLRANK", "cluster_rank", 0, 9, 0, "The member's rank. Only members of the highest rank get messages, whether or not they are reachable").on(clusterEnds),
	number("CLWLPRTY", "cluster_priority", 0, 9, 0, "The member's priority. Among reachable members, only those of the highest priority get messages").on(clusterEnds),
	number("CLWLWGHT", "cluster_weight", 1, 99, 50, "The member's weight, which sets its share of the messages relative to other members").on(clusterEnds),
	number("NETPRTY", "network_priority", 0, 9, 0, "The channel's priority when several lead to the same member. The highest is preferred").on(clusterReceiver),
	objectName("CLUSNL", "cluster_namelist", "A namelist of clusters that the channel belongs to").on(clusterEnds),

	number("SEQWRAP", "sequence_wrap", 100, unlimited, unlimited, "The highest message sequence number, after which numbering restarts at 1").on(messageEnds),
	number("BATCHHB", "batch_heartbeat", 0, 999999, 0, "How long, in milliseconds, the partner may be silent before it is sent a heartbeat ahead of a commit").on(sending).kept(tuning, "batches in doubt settle by themselves"),
	number("KAINT", "keepalive_interval", 0, 99999, 0, "The TCP keep-alive interval, in seconds").or("AUTO").initially("AUTO").on(ibmProtocol).kept(tuning, "HBINT finds dead connections"),
	text("LOCLADDR", "local_address", 48, "The local address of outgoing connections").on(calling | amqpChannel).refused("the system chooses the address of an outgoing connection, and the configuration file those that Ferry listens on. Use routes or a firewall"),
	choiceList("COMPHDR", "header_compression", "NONE SYSTEM", "The header compression methods. The first in the sender's list that the receiver also allows is used").on(messageEnds),
	choiceList("COMPHDR", "header_compression", "NONE SYSTEM", "The header compression methods. The first in the sender's list that the receiver also allows is used").on(clientEnds).kept(tuning, "applications' connections are not compressed"),
	choiceList("COMPMSG", "message_compression", "NONE RLE ZLIBFAST ZLIBHIGH LZ4FAST LZ4HIGH ANY", "The message compression methods. The first in the sender's list that the receiver also allows is used").on(messageEnds),
	choiceList("COMPMSG", "message_compression", "NONE RLE ZLIBFAST ZLIBHIGH LZ4FAST LZ4HIGH ANY", "The message compression methods. The first in the sender's list that the receiver also allows is used").on(clientEnds).kept(tuning, "applications' connections are not compressed"),
	toggle("CONVERT", "convert", yesNo, false, "Whether the sender converts message data to the partner's character set").on(sending).refused("Ferry converts no text, so the data would arrive as it was put. Convert it in the application"),
	choice("PROPCTL", "property_control", "COMPAT ALL NONE", "Which message properties are sent to partners of older versions").on(sending).kept(safer, "properties are always sent").except("NONE", Refused, "properties would be sent anyway. Leave them out in the application"),
	text("MCANAME", "agent_name", 20, "The name of the message channel agent").on(sending|requester).kept(absentFeature, "channels run inside the queue manager"),
	choice("MCATYPE", "agent_type", "PROCESS THREAD", "Whether the message channel agent runs as a process or a thread").on(sender|server|requester).kept(tuning, "channels run inside the queue manager"),
	choice("MCATYPE", "agent_type", "THREAD PROCESS", "Whether the message channel agent runs as a process or a thread").on(clusterEnds).kept(tuning, "channels run inside the queue manager"),
	text("MODENAME", "mode_name", 8, "The LU 6.2 mode name").on(calling).kept(absentFeature, noSNA),
	text("TPNAME", "transaction_program", 64, "The LU 6.2 transaction program name").on(calling).kept(absentFeature, noSNA),
	text("USERID", "user_id", 1024, "The LU 6.2 user id").on(calling&^clusterReceiver).kept(absentFeature, noSNA),
	text("PASSWORD", "password", 1024, "The LU 6.2 password").on(calling&^clusterReceiver).secret().kept(absentFeature, noSNA),
	choice("MONCHL", "monitoring", "QMGR OFF LOW MEDIUM HIGH", "The level of online monitoring for the channel").on(messageEnds|serverConn).kept(reporting, noMonitoring),
	choice("STATCHL", "statistics", "QMGR OFF LOW MEDIUM HIGH", "The level of statistics collected for the channel").on(messageEnds).kept(reporting, noAccounting),

	text("MCAUSER", "agent_user", 1024, "The user whose authority the channel's puts need. Blank and mqm have every authority").on(messageEnds | serverConn | amqpChannel),
	choice("PUTAUT", "put_authority", "DEF CTX", "With CTX, a put needs the authority of the user in the message as well as that of MCAUSER").on(receiving),
	cipherAttribute,
	text("SSLPEER", "tls_peer", 1024, "A pattern that the distinguished name in the partner's certificate must match").checkedBy(CheckDN),
	choice("SSLCAUTH", "tls_client_authentication", "REQUIRED OPTIONAL", "Whether a client must present a certificate when SSLCIPH is set. A queue manager always must").on(receiving | server | serverConn | amqpChannel),
	text("CERTLABL", "certificate_label", 64, "The label of the certificate to present").kept(fileDecides, ownTLS),

	text("SCYEXIT", "security_exit", 128, "The security exit").on(ibmProtocol).refused(noExits),
	textList("MSGEXIT", "message_exits", 128, "The message exits").on(messageEnds).refused(noExits),
	textList("SENDEXIT", "send_exits", 128, "The send exits").on(ibmProtocol).refused(noExits),
	textList("RCVEXIT", "receive_exits", 128, "The receive exits").on(ibmProtocol).refused(noExits),
	text("MREXIT", "message_retry_exit", 128, "The message retry exit").on(receiving).refused(noExits),
	text("SCYDATA", "security_exit_data", 32, "Data for the security exit").on(ibmProtocol).kept(absentFeature, noExitData),
	textList("MSGDATA", "message_exit_data", 32, "Data for the message exits").on(messageEnds).kept(absentFeature, noExitData),
	textList("SENDDATA", "send_exit_data", 32, "Data for the send exits").on(ibmProtocol).kept(absentFeature, noExitData),
	textList("RCVDATA", "receive_exit_data", 32, "Data for the receive exits").on(ibmProtocol).kept(absentFeature, noExitData),
	text("MRDATA", "message_retry_exit_data", 32, "Data for the message retry exit").on(receiving).kept(absentFeature, noExitData),

	number("SHARECNV", "shared_conversations", 0, unlimited, 10, "The maximum number of conversations that share a connection").on(clientEnds).kept(tuning, noClients),
	number("MAXINST", "max_instances", 0, unlimited, unlimited, "The maximum number of AMQP connections, and of HTTP messaging requests under way, at one time").on(serverConn | amqpChannel),
	number("MAXINSTC", "max_instances_per_client", 0, unlimited, unlimited, "As MAXINST, for each IP address").on(serverConn),
	text("QMNAME", "queue_manager", 48, "The queue manager or group that the client asks for").on(clientConn).kept(absentFeature, noClients),
	choice("AFFINITY", "affinity", "PREFERRED NONE", "Whether a client prefers the same channel for each of its connections").on(clientConn).kept(absentFeature, noClients),
	number("CLNTWGHT", "client_weight", 0, 99, 0, "The channel's share of client connections").on(clientConn).kept(absentFeature, noClients),
	choice("DEFRECON", "default_reconnect", "NO YES QMGR DISABLED", "Whether clients reconnect automatically").on(clientConn).kept(absentFeature, noClients),

	number("PORT", "port", 0, 65535, 5672, "The port to listen on").on(amqpChannel).kept(fileDecides, "the configuration file's amqp setting gives the port"),
	number("AMQPKA", "amqp_keepalive", 0, 99999, 0, "How long, in seconds, a client may be idle before it is disconnected").or("AUTO").initially("AUTO").on(amqpChannel).kept(tuning, "a connection that is silent for two minutes is ended"),
	objectName("TPROOT", "topic_root", "The topic object whose topic string comes before every topic that clients use").initially("SYSTEM.BASE.TOPIC").on(amqpChannel),
	toggle("USECLTID", "use_client_id", yesNo, false, "Whether the client id is used as the user id for authorization").on(amqpChannel).refused("a client chooses its own id, so that proves nothing. Authority is checked for the user who logs in"),
	objectName("TMPMODEL", "temporary_model_queue", "The model queue for temporary queues").initially("SYSTEM.DEFAULT.MODEL.QUEUE").on(amqpChannel),
	text("TMPQPRFX", "temporary_queue_prefix", 32, "The prefix of the names of temporary queues. The default gives names that begin with AMQ.").initially("AMQP.*").on(amqpChannel).refused("the names of temporary queues always begin with AMQ., so authority records for another prefix would not apply").exceptMatching(regexp.MustCompile(`^(AMQ\.\*)?$`), "AMQ.* or blank", Honoured, ""),
}
