//go:build security && unix

package security

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// environmentPrinter writes a program that saves its environment under the name of its first argument. It returns the
// program's path, and a function that waits for such a file.
func environmentPrinter(t *testing.T) (path string, saved func(name string) string) {
	dir := t.TempDir()
	path = filepath.Join(dir, "print")
	must(t, os.WriteFile(path, fmt.Appendf(nil, "cd %q && env >$1.new && mv $1.new $1\n", dir), 0o600))
	return path, func(name string) string {
		var text []byte
		testwait.Until(t, func() (err error) {
			text, err = os.ReadFile(filepath.Join(dir, name))
			return err
		})
		return "\n" + string(text)
	}
}

func triggers(queue, initQ, command string) string {
	return fmt.Sprintf("DEF QL(%s) REPLACE\nDEF PROCESS(%s) APPLICID('%s')\nDEF QL(%[2]s) TRIGGER INITQ(%[1]s) PROCESS(%[2]s)\n", initQ, queue, command)
}

func TestWhichVariablesProgramsGet(t *testing.T) {
	t.Parallel()
	printer, saved := environmentPrinter(t)
	token, hash := broker.NewToken()
	withheld := map[string]string{
		"FERRY_TOKEN": "x", "FERRY_USER": "x", "FERRY_PASSWORD": "x", "FERRY_CERT": "x", "FERRY_KEY": "x", "FERRY_MEMBER_TOKEN": "x",
		"PGPASSWORD": "x", "MYSQL_PWD": "x", "DB_PASSWORD": "x", "JOB_TOKEN": "the job's", "KEY_PASSWORD": "x",
		"CLUSTER_KEY": "0123456789abcdef", "TOKEN_HASH": hash, "PASSWORD_HASH": passwordHash(),
		"DB_URL": fmt.Sprintf("postgres://ferry:x@%s/db", ferrytest.Loopback(ferrytest.FreePort(t))),
	}
	n := ferrytest.NewNode(t, "QM1")
	n.Login.Token, n.Env = token, []string{"DESCRIPTION=plain", "LATER_HASH=" + passwordHash()}
	for name, value := range withheld {
		n.Env = append(n.Env, name+"="+value)
	}
	file := fmt.Sprintf(`
		user "admin" {
			role     = "admin"
			tokens   = [env("TOKEN_HASH")]
			password = env("PASSWORD_HASH")
		}
		queue_manager {
			description                 = env("DESCRIPTION")
			tls_key_repository_password = env("KEY_PASSWORD")
		}
		cluster "C" {
			role = "full"
			key  = env("CLUSTER_KEY")
		}
		database "whole" {
			type       = "postgres"
			connection = env("DB_URL")
		}
		database "parts" {
			type       = "postgres"
			connection = "${env("DB_URL")}?password=${env("DB_PASSWORD")}"
		}
		trigger_monitor {}
		allow_program {
			command = ["/bin/sh", %[1]q, "job"]
			secrets = ["FERRY_TOKEN=${env("JOB_TOKEN")}"]
		}
		allow_program { command = ["/bin/sh", %[1]q, "*"] }
	`, printer)
	n.Configure(file)
	service := func(name string) string {
		return fmt.Sprintf("DEF SERVICE(S) STARTCMD('/bin/sh') STARTARG('%s %s') STOPCMD('/bin/sh') STOPARG('%[1]s stop') REPLACE\nSTART SERVICE(S)\n", printer, name)
	}
	n.Start().MQSC(service("start") + "STOP SERVICE(S)\n" + service("job") + triggers("Q", "SYSTEM.DEFAULT.INITIATION.QUEUE", "/bin/sh "+printer+" triggered"))
	n.MustRun("x", "put", "Q")
	check := func(program string) {
		variables := saved(program)
		for name := range withheld {
			given := program == "job" && name == "FERRY_TOKEN"
			if strings.Contains(variables, "\n"+name+"=") != given || given && !strings.Contains(variables, "\nFERRY_TOKEN=the job's\n") {
				t.Errorf("the program %q is to have %s: %t", program, name, given)
			}
		}
		if !strings.Contains(variables, "\nDESCRIPTION=plain\n") || !strings.Contains(variables, "\nFERRY_URL="+n.URL()+"\n") {
			t.Errorf("the program %q lacks an ordinary variable", program)
		}
	}
	for _, program := range []string{"start", "stop", "job", "triggered"} {
		check(program)
	}

	// The file reads a further secret, and gives up one that is still in the node's environment.
	n.Configure(strings.Replace(file, "PASSWORD_HASH", "LATER_HASH", 1))
	n.MustRun("", "reload")
	n.MQSC(service("reloaded"))
	withheld["LATER_HASH"] = ""
	check("reloaded")
}

func TestTheMonitorCommandPassesItsLoginOnlyIfAsked(t *testing.T) {
	n, _ := startSecured(t, "", "")
	printer, saved := environmentPrinter(t)
	for name, flags := range map[string][]string{"PLAIN": nil, "ASKED": {"--pass-env", "FERRY_TOKEN"}} {
		n.MQSC(triggers(name, name+".INITQ", "/bin/sh "+printer+" "+name))
		n.Background(append([]string{"trigger-monitor", name + ".INITQ"}, flags...)...)
		n.MustRun("x", "put", name)
		if got := strings.Contains(saved(name), n.Login.Token); got != (flags != nil) {
			t.Errorf("with %q, the program has the token: %t", flags, got)
		}
	}
}
