package mqsc

import (
	"slices"
	"strings"
)

// Authorities are the single authorities that AUTHADD takes.
var Authorities = strings.Fields("ALTUSR BROWSE CHG CLR CONNECT CRT DLT DSP GET INQ PUT PASSALL PASSID SET SETALL SETID PUB SUB RESUME SYSTEM CTRL CTRLX")

func securityRules() []*rule {
	const ruleTypes = "BLOCKUSER BLOCKADDR SSLPEERMAP ADDRESSMAP USERMAP QMGRMAP"
	authorities := strings.Join(Authorities, " ") + " ALL ALLADM ALLMQI NONE"
	kind := wordOption("OBJTYPE", "AUTHINFO CHANNEL CLNTCONN COMMINFO LISTENER NAMELIST PROCESS QMGR QUEUE RQMNAME SERVICE TOPIC")
	record := []option{kind, nameOption("PROFILE"), nameOption("PRINCIPAL").list(), nameOption("GROUP").list(), nameOption("SERVCOMP")}
	whose := [][]string{{"OBJTYPE"}, {"PRINCIPAL", "GROUP"}}
	shown := strings.Fields("PROFILE ENTITY ENTTYPE OBJTYPE AUTHLIST")
	caller := []option{addressOption("ADDRESS"), nameOption("CLNTUSER"), nameOption("QMNAME"), nameOption("SSLPEER"), nameOption("SSLCERTI")}
	return []*rule{
		{verb: "SET", objectType: "AUTHREC", name: noName, needs: append(whose, []string{"AUTHADD", "AUTHRMV"}),
			options: slices.Concat(record, []option{wordOption("AUTHADD", authorities).list(), wordOption("AUTHRMV", authorities).list()})},
		{verb: "DELETE", objectType: "AUTHREC", name: noName, needs: whose, options: slices.Concat(record, []option{ignoreState})},
		{verb: "DISPLAY", objectType: "AUTHREC", name: noName, shows: slices.Concat(shown, []string{"ALTDATE", "ALTTIME"}), options: slices.Concat(record, []option{wordOption("MATCH", "PROFILE MEMBERSHIP EXACT")})},
		{verb: "DISPLAY", objectType: "ENTAUTH", name: noName, needs: whose, shows: append(shown, "OBJNAME"), options: slices.Concat(record, []option{nameOption("OBJNAME")})},
		{verb: "SET", objectType: "CHLAUTH", name: anyText, needs: [][]string{{"TYPE"}}, options: slices.Concat(caller, []option{
			wordOption("TYPE", ruleTypes), wordOption("ACTION", "ADD REPLACE REMOVE REMOVEALL"), addressOption("ADDRLIST").list(), nameOption("USERLIST").list(),
			wordOption("USERSRC", "MAP NOACCESS CHANNEL"), nameOption("MCAUSER"), wordOption("CHCKCLNT", "ASQMGR REQUIRED REQDADM"),
			wordOption("WARN", "NO YES"), nameOption("DESCR"), nameOption("CUSTOM").withoutEffect("", "it is reserved for IBM's own features"),
		})},
		{verb: "DISPLAY", objectType: "CHLAUTH", name: anyText, notRecorded: []string{"CUSTOM"},
			options: slices.Concat(caller, []option{wordOption("TYPE", "ALL "+ruleTypes), wordOption("MATCH", "GENERIC EXACT ALL RUNCHECK")}),
			shows:   strings.Fields("CHLAUTH TYPE DESCR ADDRESS ADDRLIST CLNTUSER QMNAME SSLPEER SSLCERTI USERLIST USERSRC MCAUSER CHCKCLNT WARN ALTDATE ALTTIME")},
		{verb: "REFRESH", objectType: "SECURITY", name: genericName, defaultName: "*", options: []option{wordOption("TYPE", "AUTHSERV CONNAUTH SSL")}},
	}
}
