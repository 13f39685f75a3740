package session_test

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestTheExampleDoorServesUntilItsSessionDropsIt(t *testing.T) {
	for name, end := range map[string]func(*auth.Authority, *session.Connections){
		"STOP CONN": func(_ *auth.Authority, all *session.Connections) { qmgrtest.Must(t, all.Stop(all.List()[0].ID)) },
		"a reload":  func(authority *auth.Authority, _ *session.Connections) { authority.SetPolicy(auth.Policy{}) },
	} {
		t.Run(name, func(t *testing.T) {
			authority, sessions, connections := session.NewTestManager(t)
			client, server := net.Pipe()
			defer client.Close()
			go serveLines(t.Context(), server, authority, sessions)
			answers := bufio.NewScanner(client)
			for _, step := range [][2]string{
				{"app", "OK$"}, {"PUT Q two words", "OK$"}, {"GET Q", `OK "two words"$`}, {"GET Q", "OK$"},
				{"PUT OTHER a", `ERROR user "app" may not use PUT`}, {"", "ERROR send PUT"},
			} {
				fmt.Fprintln(client, step[0])
				if !answers.Scan() || !strings.HasPrefix(answers.Text()+"$", step[1]) {
					t.Fatalf("%q got %q, want %q", step[0], answers.Text(), step[1])
				}
			}
			end(authority, connections)
			testwait.Until(t, func() error {
				if left := connections.List(); len(left) > 0 {
					return fmt.Errorf("DISPLAY CONN still has %v", left)
				}
				return nil
			})
			if answers.Scan() {
				t.Errorf("the socket is still open, and gives %q", answers.Text())
			}
		})
	}
}
