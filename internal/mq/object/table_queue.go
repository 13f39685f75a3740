package object

const (
	storing   = localQueue | modelQueue
	clustered = localQueue | remoteQueue | aliasQueue
)

var queueTable = []Attribute{
	text("DESCR", "description", 64, "A free-text description"),
	toggle("PUT", "put", enabledDisabled, true, "Whether applications may put messages to the queue"),
	toggle("GET", "get", enabledDisabled, true, "Whether applications may get messages from the queue").on(storing | aliasQueue),
	number("DEFPRTY", "default_priority", 0, 9, 0, "The priority of a message that is put without one"),
	toggle("DEFPSIST", "default_persistent", yesNo, false, "Whether a message is persistent if the application does not specify"),
	number("MAXDEPTH", "max_depth", 0, unlimited, 5000, "The maximum number of messages on the queue").on(storing),
	number("MAXMSGL", "max_message_length", 0, LargestMessage, defaultMaxMessage, "The longest message that the queue accepts, in bytes").on(storing),
	choice("MSGDLVSQ", "delivery_sequence", "PRIORITY FIFO", "Whether messages are delivered by priority, or in order of arrival").on(storing),
	choice("USAGE", "usage", "NORMAL XMITQ", "Whether this is a normal queue or a transmission queue").on(storing),
	flag("SHARE", "share", true, "Whether several consumers may have the queue open at once").on(storing),
	choice("DEFSOPT", "default_share_option", "SHARED EXCL", "Whether a consumer that does not specify opens the queue for shared or exclusive input").on(storing),
	choice("DEFTYPE", "definition_type", "PREDEFINED PERMDYN TEMPDYN", "Whether the queue was defined by command, or created from a model as a permanent or temporary dynamic queue").on(localQueue).readOnly(),
	text("OWNER", "owner", 255, "The user who created the queue from a model, and may therefore use it. IBM MQ does not have this attribute").on(localQueue).readOnly().extension(),
	choice("DEFTYPE", "definition_type", "TEMPDYN PERMDYN", "Whether queues created from the model are temporary, or outlive the application that created them").on(modelQueue),
	objectName("RNAME", "remote_name", "The queue's name on the remote queue manager. It is blank in a queue-manager alias").on(remoteQueue),
	objectName("RQMNAME", "remote_queue_manager", "The remote queue manager, which holds the queue").on(remoteQueue),
	objectName("XMITQ", "transmission_queue", "The transmission queue for messages to the remote queue manager").on(remoteQueue),
	objectName("TARGET", "target", "The queue or topic object to which the alias resolves").alias("TARGQ").on(aliasQueue),
	choice("TARGTYPE", "target_type", "QUEUE TOPIC", "Whether TARGET names a queue or a topic object").on(aliasQueue),

	objectName("CLUSTER", "cluster", "The cluster in which the queue is advertised").on(clustered),
	choice("DEFBIND", "default_bind", "OPEN NOTFIXED GROUP", "When a queue instance of a cluster queue is chosen: once for each open, at each put, or once for each message group").on(clustered),
	number("CLWLRANK", "cluster_rank", 0, 9, 0, "The rank of this queue instance. Only those of the highest rank get messages, whether or not they are reachable").on(clustered),
	number("CLWLPRTY", "cluster_priority", 0, 9, 0, "The priority of this queue instance. Among the reachable ones, only those of the highest priority get messages").on(clustered),
	choice("CLWLUSEQ", "cluster_use_queue", "QMGR LOCAL ANY", "With LOCAL, puts on this queue manager use this queue instance. With ANY, they may use any. QMGR takes the queue manager's CLWLUSEQ").on(localQueue),
	choice("CLWLCONS", "cluster_follow_consumers", "AUTO YES NO", "With YES, new messages avoid this queue instance while it has no consumer and another has one, and its waiting messages move to idle consumers of other instances. AUTO means YES with DEFBIND(NOTFIXED), and otherwise NO. IBM MQ does not have this attribute").on(localQueue).extension(),
	choice("CLWLGET", "cluster_get", "AUTO YES NO", "With YES, applications can get this queue instance's messages through members that have no instance. AUTO means YES with DEFBIND(NOTFIXED), and otherwise NO. IBM MQ does not have this attribute").on(localQueue | aliasQueue).extension(),
	objectName("CLUSNL", "cluster_namelist", "A namelist of the clusters in which the queue is advertised").on(clustered),
	text("CLCHNAME", "cluster_channel_name", 48, "The cluster senders that use this transmission queue").on(storing).kept(tuning, "each cluster destination always has its own backlog"),

	number("BOTHRESH", "backout_threshold", 0, unlimited, 0, "The number of backouts after which a message is moved to BOQNAME or the dead-letter queue. 0 means never").on(storing),
	objectName("BOQNAME", "backout_queue", "The queue that receives messages that reach BOTHRESH").on(storing),
	flag("HARDENBO", "harden_backout", true, "Whether backout counts survive a restart").on(storing).kept(safer, "the backout counts of persistent messages are always stored"),
	choice("NPMCLASS", "nonpersistent_class", "NORMAL HIGH", "With HIGH, non-persistent messages are stored like persistent ones, and survive a restart").on(storing),
	objectName("STREAMQ", "stream_queue", "A streaming queue, which gets a copy of each message put to this one").on(storing),
	choice("STRMQOS", "stream_quality", "BESTEF MUSTDUP", "With MUSTDUP, a put fails if its copy cannot be put to STREAMQ. With BESTEF it succeeds anyway").on(storing),

	flag("TRIGGER", "trigger", false, "Whether trigger messages are written").on(storing),
	choice("TRIGTYPE", "trigger_type", "FIRST EVERY DEPTH NONE", "When a trigger message is written: for the first message on an empty queue, for every message, at the depth TRIGDPTH, or never").on(storing),
	number("TRIGDPTH", "trigger_depth", 1, unlimited, 1, "The number of messages that fires a TRIGTYPE(DEPTH) trigger").on(storing),
	number("TRIGMPRI", "trigger_priority", 0, 9, 0, "The lowest priority that a message must have to count towards a trigger").on(storing),
	text("TRIGDATA", "trigger_data", 64, "Text that is passed on in the trigger message").on(storing),
	objectName("INITQ", "initiation_queue", "The initiation queue, which receives the trigger messages").on(storing),
	objectName("PROCESS", "process", "The process object that names the program to start").on(storing),

	choice("DEFPRESP", "default_put_response", "SYNC ASYNC", "Whether a client waits for the result of a put").kept(tuning, noClients),
	choice("DEFREADA", "default_read_ahead", "NO YES DISABLED", "Whether clients read non-persistent messages ahead").on(storing|aliasQueue).kept(tuning, noClients),
	choice("PROPCTL", "property_control", "COMPAT ALL FORCE NONE V6COMPAT", "How message properties are given to older applications").on(storing|aliasQueue).kept(absentFeature, "AMQP and HTTP carry properties apart from the body, as a message handle does"),
	toggle("DISTL", "distribution_lists", yesNo, false, "Whether the partner queue manager supports distribution lists").on(storing).kept(absentFeature, "Ferry has no distribution lists"),
	number("RETINTVL", "retention_interval", 0, unlimited, unlimited, "How long, in hours, the queue is needed").on(storing).kept(note, "it is a note for housekeeping tools"),
	choice("SCOPE", "scope", "QMGR CELL", "Whether the queue is in a cell directory").on(clustered).kept(absentFeature, "Ferry has no cell directory"),
	number("MAXFSIZE", "max_file_size", 20, 267386880, 0, "The most that the queue's messages may take, in megabytes of 1,048,576 bytes. A put beyond that finds the queue full. DEFAULT sets no limit").or("DEFAULT").initially("DEFAULT").on(storing),
	number("CAPEXPRY", "expiry_cap", 1, unlimited, 0, "The longest expiry time that a message may have, in tenths of a second").or("NOLIMIT").initially("NOLIMIT"),
	choice("IMGRCOVQ", "image_recover", "QMGR YES NO", "Whether the queue can be recovered from a media image").on(storing).kept(absentFeature, noMedia),
	text("CUSTOM", "custom", 128, "Settings for features that have no attribute of their own").kept(absentFeature, noCustom).
		exceptMatching(customCap, "CAPEXPRY(n) alone", Honoured, "").exceptMatching(mentionsCap, "CAPEXPRY(n) among other settings", Refused, useExpiryCap),

	number("QDEPTHHI", "depth_high_limit", 0, 100, 80, "The percentage of MAXDEPTH at which a Queue Depth High event is written").on(storing),
	number("QDEPTHLO", "depth_low_limit", 0, 100, 20, "The percentage of MAXDEPTH at which a Queue Depth Low event is written").on(storing),
	event("QDPHIEV", "depth_high_events", "a high depth").on(storing),
	event("QDPLOEV", "depth_low_events", "a low depth").on(storing),
	toggle("QDPMAXEV", "depth_max_events", enabledDisabled, true, "Whether events are written for a full queue").on(storing),
	choice("QSVCIEV", "service_interval_events", "NONE HIGH OK", "Which service interval events are written").on(storing).kept(reporting, noEvents),
	number("QSVCINT", "service_interval", 0, unlimited, unlimited, "The service interval: the time, in milliseconds, within which a get is expected").on(storing).kept(reporting, noEvents),
	choice("ACCTQ", "accounting", "QMGR ON OFF", "Whether accounting data is collected for the queue").on(storing).kept(reporting, noAccounting),
	choice("STATQ", "statistics", "QMGR ON OFF", "Whether statistics are collected for the queue").on(storing).kept(reporting, noAccounting),
	choice("OTELTRAC", "telemetry_trace", "QMGR OFF ON", "Whether OpenTelemetry traces are written").kept(reporting, noTracing),
	choice("OTELPCTL", "telemetry_propagation", "QMGR MANUAL AUTO", "How OpenTelemetry trace context is propagated").kept(reporting, noTracing),
	choice("MONQ", "monitoring", "QMGR OFF LOW MEDIUM HIGH", "The level of online monitoring for the queue").on(storing).kept(reporting, noMonitoring),
}
