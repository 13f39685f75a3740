package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/ferrymq/ferry/client"
)

// memberLogin supplies a login to a member that asks for its own. It reads the environment, and otherwise prompts.
// With neither it gives none, and the member's refusal is shown.
type memberLogin struct {
	user   string // It is blank if the command has only a token.
	silent bool   // Never prompt.
}

func newMemberLogin(own client.Config, silent bool) memberLogin {
	user := cmp.Or(os.Getenv("FERRY_MEMBER_USER"), own.User)
	if user == "" && own.TLS != nil && len(own.TLS.Certificates) > 0 && own.TLS.Certificates[0].Leaf != nil {
		user = own.TLS.Certificates[0].Leaf.Subject.CommonName
	}
	return memberLogin{user, silent}
}

func (m memberLogin) LoginFor(member string) (login client.Credentials, err error) {
	if token := strings.TrimSpace(os.Getenv("FERRY_MEMBER_TOKEN")); token != "" {
		return client.Credentials{Password: token}, nil
	}
	login = client.Credentials{Username: m.user, Password: os.Getenv("FERRY_MEMBER_PASSWORD")}
	if login.Password != "" || m.silent || !isTerminal(os.Stdin) {
		return login, nil
	}
	wanted := "Token"
	if m.user != "" {
		wanted = "Password of " + m.user
	}
	login.Password, err = askPassword(printableLines(member + " asks for a login of its own. It will see what you type, and so will the queue manager that relays.\n" + wanted + " at " + member + ": "))
	return login, err
}
