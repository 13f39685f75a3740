package httpapi

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/ops/export"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/backup"
	"github.com/ferrymq/ferry/internal/storage/diskwatch"
)

// qmgrHandlers serve the queue manager as a whole.
type qmgrHandlers struct{ *Config }

func (h qmgrHandlers) showLogin(x *web.Exchange) error {
	role, _ := x.Principal().Role()
	return x.ReplyOK(client.Login{User: x.Principal().User(), Role: string(role), QMgr: h.QMgr.Name()})
}

// health answers load balancers and supervisors, who need no login. It fails if only a restart can help. An instance
// of a replicated queue manager ends by itself in that case.
func (h qmgrHandlers) health(x *web.Exchange) error {
	if h.Replica == nil && h.QMgr.Err() != nil {
		// The cause is left out, since it names files and this answer goes to anyone.
		return reason.Errorf(reason.QMgrNotAvailable, "the queue manager's journal has failed: see its log")
	}
	return replyHealthy(x)
}

func replyHealthy(x *web.Exchange) error {
	return x.ReplyBytes(http.StatusOK, rest.PlainText, []byte("ok\n"))
}

// ready also fails while clients should be sent elsewhere.
func (h qmgrHandlers) ready(x *web.Exchange) error {
	if x.Stopping() {
		return session.ErrStopping
	}
	if hungFor := h.QMgr.JournalStats().HungFor; hungFor > 0 {
		// This error has no reason code, since 2059 tells a client to look for another instance.
		return web.Refuse(http.StatusServiceUnavailable, "the queue manager's disk %s", diskwatch.Describe(hungFor))
	}
	return h.health(x)
}

func (h qmgrHandlers) dump(x *web.Exchange) error {
	brief, definitionsOnly := x.Query.Flag("brief"), x.Query.Flag("definitions_only")
	asHCL := x.Query.Word("format", "mqsc", "hcl") == "hcl"
	if asHCL && definitionsOnly {
		x.Query.Note(reason.Errorf(reason.OptionsError, "definitions_only is for MQSC: a file must say which channels run, so leave it out"))
	}
	if x.Query.Err != nil {
		return x.Query.Err
	}
	if asHCL {
		// The file has the users, the login providers and the host's paths, which nothing else shows to a reader.
		if err := x.Principal().CheckRole(auth.Admin, "dump the configuration as HCL"); err != nil {
			return err
		}
		return x.ReplyBytes(http.StatusOK, "text/plain; charset=utf-8", h.DumpHCL())
	}
	exporter := export.Exporter{QMgr: h.QMgr, Shared: h.Shared, Topics: h.Topics.Engine, Auth: h.Auth, Channels: h.Channels, Clusters: h.Clusters}
	return x.ReplyBytes(http.StatusOK, "text/plain; charset=utf-8", []byte(exporter.State().Script(brief, definitionsOnly)))
}

func (h qmgrHandlers) backUp(x *web.Exchange) error {
	snapshot, err := h.QMgr.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	x.Writer.Header().Set("Content-Type", "application/gzip")
	x.Writer.Header().Set("Ferry-Size", strconv.FormatInt(snapshot.Size(), 10))
	if err := backup.Write(deadlineWriter{x}, snapshot.Files); err != nil {
		h.Logger.Warn("a backup has not been finished", "error", err)
		panic(http.ErrAbortHandler) // This breaks the connection, so that the client cannot take a part for the whole.
	}
	return nil
}

// deadlineWriter gives each write its own deadline, since a whole backup may take any time.
type deadlineWriter struct{ x *web.Exchange }

func (w deadlineWriter) Write(data []byte) (int, error) {
	if err := w.x.Context().Err(); err != nil {
		return 0, err
	}
	w.x.ExtendWriteDeadline()
	return w.x.Writer.Write(data)
}

const maxDeepestQueues = 20

// showStatus serves the summary that ferry status and the console show.
func (h qmgrHandlers) showStatus(x *web.Exchange) error {
	channels := h.Channels.StatusesWithBacklogs()
	status := client.Status{
		Name: h.QMgr.Name(), QMID: h.QMgr.QMID(), Version: h.Version, Started: h.QMgr.Started().UTC(), AMQP: h.AMQP,
		Deepest: []client.QueueDepth{}, Channels: h.describeInstances(channels), Clusters: clusterHandlers(h).describeAll(),
		Drift: orEmpty(h.Drift()), LastReload: h.LastReload(), Warnings: h.diagnoser().Warnings(), Unserved: h.Channels.Unserved(channels),
	}
	if h.Replica != nil {
		status.Replication = new(h.Replica.Status())
	}
	for _, def := range h.QMgr.Catalog.Definitions(object.Queues) {
		q, isLocal := h.QMgr.QueueStatus(def.Name())
		if !isLocal {
			continue
		}
		status.LocalQueues++
		status.Messages += q.Depth
		if q.Depth > 0 {
			status.Deepest = append(status.Deepest, client.QueueDepth{
				Name: def.Name(), Depth: q.Depth, MaxDepth: object.MaxDepth.Of(def), OldestAgeSeconds: int64(q.OldestAge.Seconds()),
			})
		}
	}
	slices.SortStableFunc(status.Deepest, func(a, b client.QueueDepth) int { return cmp.Compare(b.Depth, a.Depth) })
	status.Deepest = status.Deepest[:min(len(status.Deepest), maxDeepestQueues)]
	return x.ReplyOK(status)
}
