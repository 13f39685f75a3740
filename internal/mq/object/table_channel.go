package object

const (
	clusterEnds = clusterSender | clusterReceiver
	// A cluster receiver has a sender's attributes too: partners build their senders from it.
	sending     = sender | server | clusterEnds
	receiving   = receiver | requester | clusterReceiver
	messageEnds = sending | receiving
	clientEnds  = serverConn | clientConn
	calling     = sending | requester | clientConn
	ibmProtocol = messageEnds | clientEnds

	noSNA         = "it belongs to SNA, and Ferry speaks only TCP"
	noAMQPChannel = "AMQP channels open no listener"
)

var channelTypeAttribute = choice("CHLTYPE", "type", "SDR RCVR SVR RQSTR CLUSSDR CLUSRCVR SVRCONN CLNTCONN AMQP", "The kind of channel; it cannot be altered").readOnly()

var transportAttribute = choice("TRPTYPE", "transport", "TCP LU62 NETBIOS SPX", "The transport").except("LU62 NETBIOS SPX", Refused, onlyTCP)

func checkConnName(conname string) error {
	_, err := ParseConnName(conname)
	return err
}

var channelTable = []Attribute{
	channelTypeAttribute,
	text("DESCR", "description", 64, "A description"),
	transportAttribute.on(ibmProtocol),
	text("CONNAME", "connection_name", 264, "The partner's address as host(port), or several with commas; in a cluster receiver, this queue manager's own").checkedBy(checkConnName).on(calling),
	objectName("XMITQ", "transmission_queue", "The queue whose messages the channel sends").on(sender | server),
	number("MAXMSGL", "max_message_length", 0, LargestMessage, defaultMaxMessage, "The longest message, in bytes; 0 means the queue manager's limit"),
	number("BATCHSZ", "batch_size", 1, 9999, 50, "The most messages in a batch").on(messageEnds),
	number("BATCHLIM", "batch_limit", 0, 999999, 5000, "The kilobytes that close a batch; 0 means no limit").on(sending),
	number("BATCHINT", "batch_interval", 0, unlimited, 0, "Milliseconds that a batch waits for more messages").on(sending),
	number("HBINT", "heartbeat_interval", 0, 999999, 300, "Seconds between heartbeats; 0 means none").on(ibmProtocol),
	number("DISCINT", "disconnect_interval", 0, 999999, 6000, "Idle seconds after which the channel disconnects; 0 means never").on(sending),
	number("DISCINT", "disconnect_interval", 0, 999999, 0, "Idle seconds after which a client is disconnected").on(serverConn).kept(noClients),
	number("SHORTRTY", "short_retry_count", 0, unlimited, 10, "Tries to connect at the short interval").on(sending),
	number("SHORTTMR", "short_retry_interval", 0, unlimited, 60, "The short interval, in seconds").on(sending),
	number("LONGRTY", "long_retry_count", 0, unlimited, unlimited, "Further tries at the long interval").on(sending),
	number("LONGTMR", "long_retry_interval", 0, unlimited, 1200, "The long interval, in seconds").on(sending),
	number("MRRTY", "message_retry_count", 0, unlimited, 10, "Further tries to put to a full or inhibited queue").on(receiving),
	number("MRTMR", "message_retry_interval", 0, unlimited, 1000, "Milliseconds between those tries").on(receiving),
	choice("NPMSPEED", "nonpersistent_speed", "FAST NORMAL", "Whether non-persistent messages may be lost when the channel fails").on(messageEnds),
	toggle("USEDLQ", "use_dead_letter_queue", yesNo, true, "Whether undeliverable messages go to the dead-letter queue").on(messageEnds),

	objectName("CLUSTER", "cluster", "The cluster that the channel belongs to").on(clusterEnds),
	number("CLWLRANK", "cluster_rank", 0, 9, 0, "Only members of the highest rank get messages, reachable or not").on(clusterEnds),
	number("CLWLPRTY", "cluster_priority", 0, 9, 0, "Among reachable members, those of the highest priority get messages").on(clusterEnds),
	number("CLWLWGHT", "cluster_weight", 1, 99, 50, "The member's share of the messages").on(clusterEnds),
	number("NETPRTY", "network_priority", 0, 9, 0, "The preference among several channels to one member").on(clusterReceiver),
	objectName("CLUSNL", "cluster_namelist", "A namelist of clusters that the channel belongs to").on(clusterEnds),

	number("SEQWRAP", "sequence_wrap", 100, unlimited, unlimited, "The sequence number after which 1 follows").on(messageEnds),
	number("BATCHHB", "batch_heartbeat", 0, 999999, 0, "Milliseconds of silence after which the partner is probed before a commit").on(sending).kept("batches in doubt settle by themselves"),
	number("KAINT", "keepalive_interval", 0, 99999, 0, "Seconds between TCP keep-alives").or("AUTO").initially("AUTO").on(ibmProtocol).kept("HBINT finds dead connections"),
	text("LOCLADDR", "local_address", 48, "The address to call from").on(calling | amqpChannel).kept("the system chooses the local address"),
	choiceList("COMPHDR", "header_compression", "NONE SYSTEM", "Ways to compress headers").on(ibmProtocol),
	choiceList("COMPMSG", "message_compression", "NONE RLE ZLIBFAST ZLIBHIGH LZ4FAST LZ4HIGH ANY", "Ways to compress messages").on(ibmProtocol),
	toggle("CONVERT", "convert", yesNo, false, "Whether the sender converts text").on(sending).kept("Ferry converts no text"),
	choice("PROPCTL", "property_control", "COMPAT ALL NONE", "Which properties reach older partners").on(sending).kept("properties are always sent"),
	text("MCANAME", "agent_name", 20, "The channel's program").on(sending | requester).kept("channels run inside the queue manager"),
	choice("MCATYPE", "agent_type", "PROCESS THREAD", "How the channel's program runs").on(sender | server | requester).kept("channels run inside the queue manager"),
	choice("MCATYPE", "agent_type", "THREAD PROCESS", "How the channel's program runs").on(clusterEnds).kept("channels run inside the queue manager"),
	text("MODENAME", "mode_name", 8, "The LU 6.2 mode").on(calling).kept(noSNA),
	text("TPNAME", "transaction_program", 64, "The LU 6.2 program").on(calling).kept(noSNA),
	text("USERID", "user_id", 1024, "The LU 6.2 user").on(calling &^ clusterReceiver).kept(noSNA),
	text("PASSWORD", "password", 1024, "The LU 6.2 password").on(calling &^ clusterReceiver).secret().kept(noSNA),
	choice("MONCHL", "monitoring", "QMGR OFF LOW MEDIUM HIGH", "The level of monitoring").on(messageEnds | serverConn).kept(noMonitoring),
	choice("STATCHL", "statistics", "QMGR OFF LOW MEDIUM HIGH", "The level of statistics").on(messageEnds).kept(noAccounting),

	text("MCAUSER", "agent_user", 1024, "The user whose authority its puts need; blank and mqm have all").on(messageEnds | serverConn | amqpChannel),
	choice("PUTAUT", "put_authority", "DEF CTX", "Whether a put needs the authority of the message's user too").on(receiving),
	cipherAttribute,
	text("SSLPEER", "tls_peer", 1024, "The name that the partner's certificate must have").checkedBy(CheckDN),
	choice("SSLCAUTH", "tls_client_authentication", "REQUIRED OPTIONAL", "With SSLCIPH, whether a client needs a certificate; a queue manager always does").on(receiving | server | serverConn | amqpChannel),
	text("CERTLABL", "certificate_label", 64, "The certificate to present").kept(ownTLS),

	text("SCYEXIT", "security_exit", 128, "The security exit").on(ibmProtocol).refused(noExits),
	textList("MSGEXIT", "message_exits", 128, "Message exits").on(messageEnds).refused(noExits),
	textList("SENDEXIT", "send_exits", 128, "Send exits").on(ibmProtocol).refused(noExits),
	textList("RCVEXIT", "receive_exits", 128, "Receive exits").on(ibmProtocol).refused(noExits),
	text("MREXIT", "message_retry_exit", 128, "The message retry exit").on(receiving).refused(noExits),
	text("SCYDATA", "security_exit_data", 32, "Data for the security exit").on(ibmProtocol).kept(noExitData),
	textList("MSGDATA", "message_exit_data", 32, "Data for the message exits").on(messageEnds).kept(noExitData),
	textList("SENDDATA", "send_exit_data", 32, "Data for the send exits").on(ibmProtocol).kept(noExitData),
	textList("RCVDATA", "receive_exit_data", 32, "Data for the receive exits").on(ibmProtocol).kept(noExitData),
	text("MRDATA", "message_retry_exit_data", 32, "Data for the message retry exit").on(receiving).kept(noExitData),

	number("SHARECNV", "shared_conversations", 0, unlimited, 10, "The most conversations on a connection").on(clientEnds).kept(noClients),
	number("MAXINST", "max_instances", 0, unlimited, unlimited, "The most connections").on(serverConn | amqpChannel).kept(noClients),
	number("MAXINSTC", "max_instances_per_client", 0, unlimited, unlimited, "The most connections from one client").on(serverConn).kept(noClients),
	text("QMNAME", "queue_manager", 48, "The queue manager or group that the client asks for").on(clientConn).kept(noClients),
	choice("AFFINITY", "affinity", "PREFERRED NONE", "Whether a client keeps to one channel").on(clientConn).kept(noClients),
	number("CLNTWGHT", "client_weight", 0, 99, 0, "The channel's share of client connections").on(clientConn).kept(noClients),
	choice("DEFRECON", "default_reconnect", "NO YES QMGR DISABLED", "Whether clients reconnect").on(clientConn).kept(noClients),

	number("PORT", "port", 0, 65535, 5672, "The port to listen on").on(amqpChannel).kept(noAMQPChannel),
	number("AMQPKA", "amqp_keepalive", 0, 99999, 0, "Idle seconds after which a client is dropped").or("AUTO").initially("AUTO").on(amqpChannel).kept(noAMQPChannel),
	objectName("TPROOT", "topic_root", "The topic under which clients publish").initially("SYSTEM.BASE.TOPIC").on(amqpChannel).kept(noAMQPChannel),
	toggle("USECLTID", "use_client_id", yesNo, false, "Whether the client's id is its user").on(amqpChannel).kept(noAMQPChannel),
	objectName("TMPMODEL", "temporary_model_queue", "The model of temporary queues").initially("SYSTEM.DEFAULT.MODEL.QUEUE").on(amqpChannel).kept(noAMQPChannel),
	text("TMPQPRFX", "temporary_queue_prefix", 32, "How the names of temporary queues begin").initially("AMQP.*").on(amqpChannel).kept(noAMQPChannel),
}
