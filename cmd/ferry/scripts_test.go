package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ferrymq/ferry/broker"
)

// TestClientScripts gives each script a queue manager QM1 at $FERRY_URL, and a second, QM2, at $QM2_URL.
// Their ports for channels are $PORT1 and $PORT2.
func TestClientScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/client",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", os.Getenv("GORACE"))
			return errors.Join(startForScript(env, 1, "FERRY_URL"), startForScript(env, 2, "QM2_URL"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exitcode": scriptExitCode, "numbers": scriptNumbers, "unescape": scriptUnescape, "expand": scriptExpand,
		},
	})
}

func startForScript(env *testscript.Env, number int, variable string) error {
	name := fmt.Sprint("QM", number)
	b, err := broker.Start(broker.Config{Name: name, DataDir: env.WorkDir + "/." + name, Listen: "127.0.0.1:0", HTTP: "127.0.0.1:0"})
	if err != nil {
		return err
	}
	env.Defer(func() { _ = b.Close() })
	env.Setenv(variable, "http://"+b.HTTPAddr())
	env.Setenv(fmt.Sprint("PORT", number), strings.TrimPrefix(b.Addr(), "127.0.0.1:"))
	return nil
}

// exitcode CODE PROGRAM ARGS...
func scriptExitCode(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d, not %s", code, args[0])
	}
}

func numberLines(count int) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintln(&lines, i+1)
	}
	return lines.String()
}

// numbers FILE COUNT writes the numbers from 1, a line each.
func scriptNumbers(ts *testscript.TestScript, _ bool, args []string) {
	count, err := strconv.Atoi(args[1])
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(numberLines(count)), 0o666))
}

// unescape FILE TEXT writes a Go string literal's bytes.
func scriptUnescape(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o666))
}

// expand FILE replaces the variables in it.
func scriptExpand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o666))
}
