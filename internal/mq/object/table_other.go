package object

const applicationTypes = "DEF UNIX WINDOWSNT WINDOWS CICS DOS IMS MVS NOTESAGENT NSK OS2 OS400 VMS WLM"

var processTable = []Attribute{
	text("DESCR", "description", 64, "A free-text description"),
	text("APPLICID", "application_id", 256, "The program that a trigger monitor starts, with any arguments"),
	number("APPLTYPE", "application_type", 0, unlimited, 0, "The application type, which is passed on in the trigger message").or(applicationTypes).initially("UNIX"),
	text("ENVRDATA", "environment_data", 128, "More arguments for the program. With a final &, the trigger monitor does not wait for the program to end"),
	text("USERDATA", "user_data", 128, "Text that is passed on in the trigger message. For a transmission queue, the channel to start"),
}

var namelistTable = []Attribute{
	text("DESCR", "description", 64, "A free-text description"),
	nameList("NAMES", "names", "The names in the list, such as the clusters of a CLUSNL or REPOSNL"),
}

var controlAttribute = choice("CONTROL", "control", "MANUAL QMGR STARTONLY", "With QMGR it starts and stops with the queue manager, with STARTONLY it only starts with it, and with MANUAL it is started by command")

var listenerTable = []Attribute{
	text("DESCR", "description", 64, "A free-text description"),
	transportAttribute,
	controlAttribute,
	number("PORT", "port", 0, 65535, 0, "The TCP port to listen on. 0 means 1414"),
	text("IPADDR", "address", 264, "The IP address or host name to listen on"),
	number("BACKLOG", "backlog", 0, unlimited, 0, "The maximum number of connection requests that wait to be accepted").kept(tuning, "the system's limit applies"),

	text("TPNAME", "transaction_program", 64, "The LU 6.2 transaction program name").ofOtherTransport(),
	text("LOCLNAME", "netbios_name", 48, "The NetBIOS name").ofOtherTransport(),
	number("ADAPTER", "netbios_adapter", 0, unlimited, 0, "The NetBIOS adapter").ofOtherTransport(),
	number("COMMANDS", "netbios_commands", 0, unlimited, 0, "The maximum number of NetBIOS commands").ofOtherTransport(),
	number("NTBNAMES", "netbios_names", 0, unlimited, 0, "The maximum number of NetBIOS names").ofOtherTransport(),
	number("SESSIONS", "netbios_sessions", 0, unlimited, 0, "The maximum number of NetBIOS sessions").ofOtherTransport(),
	number("SOCKET", "spx_socket", 0, 65535, 0, "The SPX socket").ofOtherTransport(),
}

var serviceTable = []Attribute{
	text("DESCR", "description", 64, "A free-text description"),
	controlAttribute,
	choice("SERVTYPE", "service_type", "COMMAND SERVER", "With COMMAND the program may run several times at once. With SERVER it runs once at a time, and has a status"),
	text("STARTCMD", "start_command", 255, "The program that START SERVICE runs"),
	text("STARTARG", "start_arguments", 255, "The arguments of STARTCMD"),
	text("STOPCMD", "stop_command", 255, "The program that STOP SERVICE runs"),
	text("STOPARG", "stop_arguments", 255, "The arguments of STOPCMD"),
	text("STDOUT", "stdout", 255, "The file that receives the program's standard output"),
	text("STDERR", "stderr", 255, "The file that receives the program's standard error"),
}
