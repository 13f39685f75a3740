package object

const applicationTypes = "DEF UNIX WINDOWSNT WINDOWS CICS DOS IMS MVS NOTESAGENT NSK OS2 OS400 VMS WLM"

var processTable = []Attribute{
	text("DESCR", "description", 64, "A description"),
	text("APPLICID", "application_id", 256, "The program that a trigger monitor starts, with any arguments"),
	number("APPLTYPE", "application_type", 0, unlimited, 0, "The kind of program, for the trigger message").or(applicationTypes).initially("UNIX"),
	text("ENVRDATA", "environment_data", 128, "Further arguments; a final & means that the monitor does not wait"),
	text("USERDATA", "user_data", 128, "Text for the trigger message; for a transmission queue, the channel to start"),
}

var namelistTable = []Attribute{
	text("DESCR", "description", 64, "A description"),
	nameList("NAMES", "names", "The names, such as the clusters of a CLUSNL or REPOSNL"),
}

var controlAttribute = choice("CONTROL", "control", "MANUAL QMGR STARTONLY", "Whether it starts and stops with the queue manager, or only starts with it")

var listenerTable = []Attribute{
	text("DESCR", "description", 64, "A description"),
	transportAttribute,
	controlAttribute,
	number("PORT", "port", 0, 65535, 0, "The port on which partners call; 0 means 1414"),
	text("IPADDR", "address", 264, "The address to listen on"),
	number("BACKLOG", "backlog", 0, unlimited, 0, "The most calls that wait to be accepted").kept("the system's limit applies"),

	text("TPNAME", "transaction_program", 64, "The LU 6.2 program").ofOtherTransport(),
	text("LOCLNAME", "netbios_name", 48, "The NetBIOS name").ofOtherTransport(),
	number("ADAPTER", "netbios_adapter", 0, unlimited, 0, "The NetBIOS adapter").ofOtherTransport(),
	number("COMMANDS", "netbios_commands", 0, unlimited, 0, "The most NetBIOS commands").ofOtherTransport(),
	number("NTBNAMES", "netbios_names", 0, unlimited, 0, "The most NetBIOS names").ofOtherTransport(),
	number("SESSIONS", "netbios_sessions", 0, unlimited, 0, "The most NetBIOS sessions").ofOtherTransport(),
	number("SOCKET", "spx_socket", 0, 65535, 0, "The SPX socket").ofOtherTransport(),
}

var serviceTable = []Attribute{
	text("DESCR", "description", 64, "A description"),
	controlAttribute,
	choice("SERVTYPE", "service_type", "COMMAND SERVER", "Whether the program may run many times at once, or once and with a status"),
	text("STARTCMD", "start_command", 255, "The program that START SERVICE runs"),
	text("STARTARG", "start_arguments", 255, "Its arguments"),
	text("STOPCMD", "stop_command", 255, "The program that STOP SERVICE runs"),
	text("STOPARG", "stop_arguments", 255, "Its arguments"),
	text("STDOUT", "stdout", 255, "The file that gets the program's output"),
	text("STDERR", "stderr", 255, "The file that gets the program's errors"),
}
