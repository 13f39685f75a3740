//go:build chaos && linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/ferrymq/ferry/test/netlab"
)

// waitLimit bounds each wait for the cluster. It is longer than a long partition.
const waitLimit = 3 * time.Minute

// repositoryDir, in a data directory, has the Raft stores and the cache.
const repositoryDir = "clusters"

// node is a process on its own host and disk.
type node struct {
	netlab.Host
	name, config, logPath string
	member                *member
	disk                  disk
	harness               *harness

	faultLock sync.Mutex // Held by the fault that acts on the process or its disk, and by whoever uses the fields below.
	process   *os.Process
	exited    chan struct{}
	logged    int // The log's size at the last start.
}

func (n *node) String() string { return n.name }

func (n *node) url() string {
	if n.harness.trust != nil {
		return "https://" + n.Address + ":9080"
	}
	return "http://" + n.Address + ":9080"
}

func (n *node) get(path string, limit time.Duration) (*http.Response, error) {
	web := http.Client{Timeout: limit, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: n.harness.trust}}
	return web.Get(n.url() + path)
}

// status is zero if the node does not answer.
func (n *node) status(path string) int {
	response, err := n.get(path, time.Second)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// lastLog returns what it has logged since its last start.
func (n *node) lastLog() string {
	log, _ := os.ReadFile(n.logPath)
	return string(log[n.logged:])
}

func (n *node) logTail() string {
	log := n.lastLog()
	if at := crash.FindStringIndex(log); at != nil {
		return log[at[0]:min(at[0]+3000, len(log))]
	}
	return log[max(len(log)-1000, 0):]
}

var (
	crash    = regexp.MustCompile(`panic:|fatal error:|unexpected fault`)
	errEnded = errors.New("the process has exited by itself")
)

// start returns once the process answers, or has ended.
func (n *node) start() error {
	log, err := os.OpenFile(n.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	n.logged += len(n.lastLog())
	line := slices.Concat(n.Wrapper(), []string{n.harness.binary, "serve", "--config", n.config})
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	n.process, n.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	err = retry(context.Background(), waitLimit, func() error {
		if !n.hasEnded() && n.status("/healthz") == 0 {
			return fmt.Errorf("%s has started, and does not answer", n.name)
		}
		return nil
	})
	return errors.Join(err, n.checkRunning())
}

func (n *node) hasEnded() bool {
	select {
	case <-n.exited:
		return true
	default:
		return false
	}
}

func (n *node) checkRunning() error {
	if n.hasEnded() {
		return fmt.Errorf("%s: %w:\n%s", n.name, errEnded, n.logTail())
	}
	return nil
}

// end sends a signal, and waits for the process to go.
func (n *node) end(signal syscall.Signal) error {
	_ = n.process.Signal(signal) // It may have gone already.
	select {
	case <-n.exited:
	case <-time.After(waitLimit):
		_ = n.process.Signal(syscall.SIGQUIT)
		return fmt.Errorf("%s does not end on %v", n.name, signal)
	}
	if crash.MatchString(n.lastLog()) {
		return fmt.Errorf("%s has crashed:\n%s", n.name, n.logTail())
	}
	return nil
}

// filter adds a table of nftables rules for a hook, input or output, until undo is called.
func (n *node) filter(table int, hook, rule string) (undo func() error, err error) {
	err = n.Run("nft add table ip t%[1]d ; add chain ip t%[1]d c { type filter hook %[2]s priority 0 ; } ; add rule ip t%[1]d c %[3]s drop", table, hook, rule)
	return func() error { return n.Run("nft delete table ip t%d", table) }, err
}

func (n *node) dataDir() string { return filepath.Join(n.disk.dir, "data") }
