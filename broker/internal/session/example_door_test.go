package session_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// This file is a whole front door, for a protocol of lines. A client sends its token, and then "PUT QUEUE TEXT" or
// "GET QUEUE". Each line is answered with "OK", "OK" and a quoted message, or "ERROR" and the cause.

var lineDoor = auth.Door{Name: "LINE", Channel: "SYSTEM.DEF.SVRCONN"}

// serveLines serves one connection. ctx ends when the queue manager stops, which must wait for this to return.
func serveLines(ctx context.Context, socket net.Conn, authority *auth.Authority, sessions *session.Manager) {
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })() // A stop must not wait for a client to log in.
	lines, address := bufio.NewScanner(socket), socket.RemoteAddr().String()
	if !lines.Scan() {
		return
	}
	login := session.NewLogin(ctx)
	defer login.Close()
	if err := login.Authenticate(authority, auth.Caller{Door: lineDoor, Address: auth.AddressOf(address), Secret: lines.Text()}); err != nil {
		fmt.Fprintln(socket, "ERROR", err)
		return
	}
	s := sessions.Connect(login, session.Client{Protocol: lineDoor.Name, Address: address}, func(error) { _ = socket.Close() })
	defer s.Close()
	fmt.Fprintln(socket, "OK")
	for lines.Scan() {
		var err error
		switch words := strings.SplitN(lines.Text(), " ", 3); {
		case words[0] == "PUT" && len(words) == 3:
			err = put(s, socket, words[1], words[2])
		case words[0] == "GET" && len(words) == 2:
			err = get(s, socket, words[1])
		default:
			err = session.InvalidError("send PUT QUEUE TEXT, or GET QUEUE")
		}
		if err != nil {
			fmt.Fprintln(socket, "ERROR", err)
		}
	}
}

func put(s *session.Session, socket net.Conn, queue, text string) error {
	m := &message.Message{Content: message.BinaryContent([]byte(text))}
	if _, err := s.PutBatch(qmgr.Batch{To: route.Address{Queue: queue}, Messages: []*message.Message{m}}, ""); err != nil {
		return err
	}
	_, err := fmt.Fprintln(socket, "OK")
	return err
}

// get removes a message once it is written to the socket. A protocol that must lose none sets Get.HoldFor, and calls
// Commit when the client acknowledges the message.
func get(s *session.Session, socket net.Conn, queue string) error {
	taken, err := s.Get(session.Get{Queue: queue})
	if err != nil {
		return err
	}
	if len(taken.Deliveries) == 0 {
		s.AwaitRemovals()
		_, err = fmt.Fprintln(socket, "OK")
		return err
	}
	defer s.StartSending()()
	if _, err := fmt.Fprintf(socket, "OK %q\n", taken.Deliveries[0].Message.Content.Body().Bytes); err != nil {
		session.ReleaseUnsent(taken.Deliveries, s.Context().Err() == nil)
		return err
	}
	s.RemoveSent(taken.Deliveries, false)
	return nil
}
