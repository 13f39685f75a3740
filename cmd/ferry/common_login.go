package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/ferrymq/ferry/client"
)

// memberLogin returns the function that supplies a login to a member that asks for its own. It reads the environment,
// and otherwise prompts. With neither it gives none, and the member's refusal is shown.
func (f *clientFlags) memberLogin(own client.Config) func(member string) (client.Credentials, error) {
	user := cmp.Or(os.Getenv("FERRY_MEMBER_USER"), own.User)
	if user == "" && own.TLS != nil && len(own.TLS.Certificates) > 0 && own.TLS.Certificates[0].Leaf != nil {
		user = own.TLS.Certificates[0].Leaf.Subject.CommonName
	}
	return func(member string) (client.Credentials, error) {
		if token := strings.TrimSpace(os.Getenv("FERRY_MEMBER_TOKEN")); token != "" {
			return client.Credentials{Password: token}, nil
		}
		login := client.Credentials{Username: user, Password: os.Getenv("FERRY_MEMBER_PASSWORD")}
		if login.Password != "" || f.silent || !isTerminal(os.Stdin) {
			return login, nil
		}
		wanted := "Token"
		if user != "" {
			wanted = "Password of " + user
		}
		var err error
		login.Password, err = askPassword(printableLines(member + " asks for a login of its own, and will see what you type.\n" + wanted + " at " + member + ": "))
		return login, err
	}
}
