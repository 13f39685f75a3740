package broker

import "github.com/ferrymq/ferry/broker/internal/auth"

// HashPassword returns what a user block holds for a password, which may have up to 72 bytes.
func HashPassword(password string) (string, error) { return auth.HashPassword(password) }

// NewToken returns a token for a client, and the hash that a user block holds for it.
func NewToken() (token, hash string) {
	token = auth.NewToken()
	return token, auth.HashToken(token)
}
