package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
)

// Credentials are the body of a login. A token can be given as the password, and then needs no user name.
type Credentials struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

// Login is the identity that the queue manager has given a client.
type Login struct {
	User string `json:"user"` // Blank where there are no users.
	Role string `json:"role"` // admin, reader, application or blank.
	QMgr string `json:"qmgr"`
}

// WhoAmI checks the client's credentials.
func (c *Client) WhoAmI(ctx context.Context) (Login, error) {
	return call[Login](ctx, c, request{method: http.MethodGet, path: "/v1/login"})
}

// LoadTLS makes a Config's TLS from files in PEM form. A blank ca trusts the system's authorities, and a blank certificate
// means that the client presents none.
func LoadTLS(ca, certificate, key string) (*tls.Config, error) {
	config := new(tls.Config)
	if ca != "" {
		source, err := readPEM(ca)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(source) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", ca)
		}
	}
	if certificate == "" && key == "" {
		return config, nil
	}
	if certificate == "" || key == "" {
		return nil, errors.New("a client certificate and its key go together: give both")
	}
	certificatePEM, certificateErr := readPEM(certificate)
	keyPEM, keyErr := readPEM(key)
	if err := errors.Join(certificateErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificatePEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a matching certificate and key in PEM form: %w", certificate, key, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// readPEM removes byte order marks, which would hide the block that follows.
func readPEM(path string) ([]byte, error) {
	source, err := os.ReadFile(path)
	return bytes.ReplaceAll(source, []byte("\uFEFF"), nil), err
}

// setHeaders adds the headers that every request has.
func (c *Client) setHeaders(req *http.Request) {
	req.Header.Set("Ferry-CSRF", "1")
	req.Header.Set("Ferry-Client", c.id)
	req.Header.Set("User-Agent", c.config.Application)
	if c.config.Member != "" {
		req.Header.Set("Ferry-Member", c.config.Member)
	}
	if c.config.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.config.Token)
	} else if c.config.User != "" {
		req.SetBasicAuth(c.config.User, c.config.Password)
	}
}
