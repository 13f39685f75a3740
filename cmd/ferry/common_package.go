package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/osuser"
)

// The Debian package makes these when it is installed.
const (
	packageTokenFile = "/etc/ferry/admin.token"
	packageOSUser    = "ferry"
)

// usePackageToken logs in with the package's token, if this user may read it and has given no address and no login.
func usePackageToken(config *client.Config) {
	if !osuser.Supported || config.URL+config.User+config.Password+config.Token != "" || config.TLS != nil {
		return
	}
	token, err := os.ReadFile(packageTokenFile)
	if err != nil {
		return
	}
	var node []uint32
	if account, err := user.Lookup(packageOSUser); err == nil {
		if id, err := strconv.ParseUint(account.Uid, 10, 32); err == nil {
			node = append(node, uint32(id))
		}
	}
	config.Token = strings.TrimSpace(string(token))
	config.HTTPClient = &http.Client{Transport: &http.Transport{
		DialContext: dialOnly(osuser.NewGate(node)), IdleConnTimeout: time.Minute, ExpectContinueTimeout: time.Second,
	}}
}

// dialOnly keeps the token from another OS user, who can take the port while the package's node is stopped.
func dialOnly(gate *osuser.Gate) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		if err := gate.AdmitDialled(ctx, conn); err != nil {
			conn.Close()
			return nil, fmt.Errorf("%s is not sent to the program at %s, which belongs to %w; to reach that program, give --url", packageTokenFile, address, err)
		}
		return conn, nil
	}
}
