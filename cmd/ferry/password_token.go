package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ferrymq/ferry/broker"
)

func newPasswordCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "password",
		Short: "Hash a password for a user block",
		Long:  "Read a password from the terminal, or from the first line of the input, and print its bcrypt hash.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			password, err := askPassword("Password: ")
			if errors.Is(err, errNoTerminal) {
				line, _ := bufio.NewReader(command.InOrStdin()).ReadString('\n')
				password, err = strings.TrimRight(strings.TrimPrefix(line, "\uFEFF"), "\r\n"), nil
			} else if again, _ := askPassword("Again: "); err == nil && again != password {
				err = errors.New("the two differ")
			}
			if err != nil {
				return err
			}
			hash, err := broker.HashPassword(password)
			if err != nil || password == "" {
				return errors.New("a password must have 1 to 72 bytes")
			}
			fmt.Fprintln(command.OutOrStdout(), hash)
			return nil
		},
	}
}

var errNoTerminal = errors.New("there is no terminal to ask for the password: set FERRY_PASSWORD or FERRY_TOKEN")

func askPassword(prompt string) (string, error) {
	if !isTerminal(os.Stdin) {
		return "", errNoTerminal
	}
	fmt.Fprint(os.Stderr, prompt)
	defer fmt.Fprintln(os.Stderr)
	password, err := term.ReadPassword(int(os.Stdin.Fd()))
	return string(password), err
}

func newTokenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "token",
		Short: "Generate a token for a client, and its hash for a user block",
		Args:  cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			token, hash := broker.NewToken()
			fmt.Fprintf(command.OutOrStdout(), "For the client:     FERRY_TOKEN=%s\nFor its user block: tokens = [%q]\n", token, hash)
		},
	}
}
