//go:build xa

package xa

import (
	"database/sql"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

var (
	seed    = flag.Uint64("seed", 1, "of the random crashes")
	crashes = flag.Int("crashes", 20, "how many random crashes")
)

const accounts = 8

type victim struct{ kill, start func() }

// bank is a queue manager, two databases and an application, with a proxy on each of the five connections between them.
type bank struct {
	t       *testing.T
	node    *ferrytest.Node
	servers []*server
	proxies map[string]*proxy
	victims map[string]victim
	random  *rand.Rand
	sent    []string
	moved   [accounts]int
}

func openBank(t *testing.T, threads int) *bank {
	b := &bank{t: t, node: ferrytest.NewNode(t, "QM1"), servers: []*server{startPostgres(t, 100), startMariaDB(t)}, random: rand.New(rand.NewPCG(*seed, 0))}
	b.proxies, b.victims = map[string]*proxy{"ferry": newProxy(t, b.node.HTTPPort)}, map[string]victim{"ferry": {b.node.Kill, func() { b.node.Start() }}}
	hcl := "queue \"IN\" { maxdepth = 999999 }\nqueue \"OUT\" { maxdepth = 999999 }\n"
	for _, s := range b.servers {
		s.exec("CREATE TABLE applied (id int)", "CREATE TABLE accounts (id int PRIMARY KEY, balance int)", "CREATE TABLE others (id int)")
		for id := range accounts {
			s.exec(fmt.Sprintf("INSERT INTO accounts VALUES (%d, 0)", id))
		}
		b.proxies[s.kind], b.proxies["own "+s.kind], b.victims[s.kind] = newProxy(t, s.port), newProxy(t, s.port), victim{s.Kill, s.Start}
		hcl += databaseBlock(s.kind, b.proxies["own "+s.kind].port)
	}
	b.servers[0].exec("BEGIN", "INSERT INTO others VALUES (1)", "PREPARE TRANSACTION '"+foreignBranches["postgres"]+"'")
	id := "'ferry.0123456789abcdef.unit','mariadb',1179800153"
	b.servers[1].exec("XA START "+id, "INSERT INTO others VALUES (1)", "XA END "+id, "XA PREPARE "+id)
	b.node.Configure(hcl)
	b.node.Start()
	app := &worker{t: t, env: []string{fmt.Sprint(workerVariable, "=", threads, " ", b.proxies["ferry"].url(), " ", b.proxies["postgres"].port, b.proxies["mariadb"].port)}}
	b.victims["application"] = victim{app.Kill, app.Start}
	t.Cleanup(app.Kill)
	app.Start()
	return b
}

// foreignBranches are branches that belong to another queue manager.
var foreignBranches = map[string]string{"postgres": "ferry.0123456789abcdef.unit:postgres", "mariadb": "ferry.0123456789abcdef.unitmariadb"}

func (b *bank) order(count int) {
	var messages []client.Message
	for range count {
		id, account, amount := len(b.sent), b.random.IntN(accounts), 1+b.random.IntN(100)
		b.sent, b.moved[account] = append(b.sent, strconv.Itoa(id)), b.moved[account]+amount
		messages = append(messages, client.Text(fmt.Sprint(id, account, amount)))
	}
	_, err := b.node.Client().Put(b.t.Context(), "IN", client.PutOptions{}, messages...)
	must(b.t, err)
}

func (b *bank) await(point *breakpoint) {
	b.t.Helper()
	select {
	case <-point.reached:
	case <-time.After(testwait.Timeout):
		b.t.Fatalf("nobody sends %q", point.marker)
	}
}

// awaitApplied waits until every order has been applied, once.
func (b *bank) awaitApplied() {
	b.t.Helper()
	for _, s := range b.servers {
		s.await("SELECT id FROM applied ORDER BY id", strings.Join(b.sent, " "))
	}
}

func (b *bank) audit() {
	b.t.Helper()
	b.awaitApplied()
	b.victims["application"].kill()
	for i, s := range b.servers {
		var balances []string
		for _, amount := range b.moved {
			balances = append(balances, strconv.Itoa(amount*(2*i-1)))
		}
		s.await("SELECT balance FROM accounts ORDER BY id", strings.Join(balances, " "))
		s.await(listPrepared[s.kind], foreignBranches[s.kind])
	}
	b.node.AwaitDepth("IN", 0)
	if replies := strings.Fields(drain(b.node, "OUT")); !slices.Equal(slices.Sorted(slices.Values(replies)), slices.Sorted(slices.Values(b.sent))) {
		b.t.Errorf("%d orders gave the replies %v", len(b.sent), replies)
	}
	b.node.Await("", []string{"tx"}, "Nothing is in doubt.")
}

// Each party crashes with each request on its way, and again with each answer. What a dead application had sent still arrives.
func TestTransfersSurviveACrashOfEachPartyAtEachStep(t *testing.T) {
	t.Parallel()
	b := openBank(t, 1)
	for _, step := range [][2]string{
		{"ferry", "/v1/units?"}, {"mariadb", "XA START"}, {"postgres", "BEGIN"}, {"ferry", "/get?"}, {"postgres", "UPDATE"}, {"mariadb", "UPDATE"},
		{"ferry", "/messages?"}, {"mariadb", "XA END"}, {"mariadb", "XA PREPARE"}, {"postgres", "PREPARE TRANSACTION"},
		{"ferry", "/commit"}, {"mariadb", "XA COMMIT"}, {"postgres", "COMMIT PREPARED"},
	} {
		for _, atAnswer := range []bool{false, true} {
			for _, name := range slices.Sorted(maps.Keys(b.victims)) {
				t.Log(step, atAnswer, name)
				point := b.proxies[step[0]].breakAt(step[1], atAnswer)
				b.order(1)
				b.await(point)
				b.victims[name].kill()
				point.proceed <- name != step[0]
				b.victims[name].start()
				b.awaitApplied()
			}
		}
	}
	b.audit()
}

func TestTransfersSurviveACrashWhileTheQueueManagerFinishesThem(t *testing.T) {
	t.Parallel()
	b := openBank(t, 1)
	for _, step := range [][2]string{{"mariadb", "XA COMMIT"}, {"postgres", "COMMIT PREPARED"}, {"mariadb", "XA ROLLBACK"}, {"postgres", "ROLLBACK PREPARED"}} {
		for _, atAnswer := range []bool{false, true} {
			for _, name := range []string{"ferry", step[0]} {
				t.Log(step, atAnswer, name)
				decided := strings.Contains(step[1], "COMMIT")
				commit, point := b.proxies["ferry"].breakAt("/commit", decided), b.proxies["own "+step[0]].breakAt(step[1], atAnswer)
				b.order(1)
				b.await(commit)
				b.victims["application"].kill()
				commit.proceed <- false
				b.await(point)
				b.victims[name].kill()
				point.proceed <- name == "ferry"
				b.victims[name].start()
				b.victims["application"].start()
				b.awaitApplied()
			}
		}
	}
	b.audit()
}

func TestAPrepareThatArrivesAfterItsUnitHasEndedIsRolledBack(t *testing.T) {
	t.Parallel()
	b := openBank(t, 1)
	late := b.proxies["postgres"].breakAt("PREPARE TRANSACTION", false)
	b.order(1)
	b.await(late)
	b.victims["application"].kill()
	b.servers[1].await(listPrepared["mariadb"], foreignBranches["mariadb"])
	rollback := b.proxies["own postgres"].breakAt("ROLLBACK PREPARED", true)
	late.proceed <- true
	b.await(rollback)
	rollback.proceed <- true
	b.victims["application"].start()
	b.audit()
}

func TestTransfersSurviveRandomCrashes(t *testing.T) {
	t.Parallel()
	b := openBank(t, 6)
	names := slices.Sorted(maps.Keys(b.victims))
	for range *crashes {
		done := len(b.sent) + b.random.IntN(50)
		b.order(100)
		testwait.Until(t, func() error {
			if depth := b.node.Depth("OUT"); depth < done {
				return fmt.Errorf("%d of %d transfers are done", depth, len(b.sent))
			}
			return nil
		})
		b.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		chosen := names[:1+b.random.IntN(3)]
		for _, name := range chosen {
			b.victims[name].kill()
		}
		for _, name := range chosen {
			b.victims[name].start()
		}
	}
	b.audit()
}

func TestADatabaseThatCannotTakePartSaysWhy(t *testing.T) {
	t.Parallel()
	postgres, n := startPostgres(t, 0), ferrytest.NewNode(t, "QM1")
	n.Configure(databaseBlock("postgres", postgres.port) + databaseBlock("mariadb", ferrytest.FreePort(t)))
	n.Start()
	for name, want := range map[string]string{"postgres": "max_prepared_transactions", "mariadb": "mariadb cannot be reached", "postgre": "no database block"} {
		if _, err := n.Client().BeginGlobal(t.Context(), 0, client.Databases{name: postgres.pool}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", name, err, want)
		}
	}
	n.Await("", []string{"tx"}, "turned off", "cannot be reached")
}

// PostgreSQL has then rolled its part back, and would accept the prepare without an error.
func TestAUnitWhoseStatementFailedDoesNotCommit(t *testing.T) {
	t.Parallel()
	postgres, n := startPostgres(t, 5), ferrytest.NewNode(t, "QM1")
	n.Configure(databaseBlock("postgres", postgres.port) + `queue "OUT" {}`)
	unit, err := n.Start().Client().BeginGlobal(t.Context(), 0, client.Databases{"postgres": postgres.pool})
	must(t, err)
	_, err = unit.Put(t.Context(), "OUT", client.PutOptions{}, client.Text("done"))
	must(t, err)
	_, _ = unit.SQL("postgres").ExecContext(t.Context(), "SELECT 1/0")
	if err := unit.Commit(t.Context()); err == nil || !strings.Contains(err.Error(), "MQRC_BACKED_OUT") || drain(n, "OUT") != "" {
		t.Fatalf("the commit gave %v", err)
	}
}

func TestACommitThatADatabaseHidesForAWhileIsNotLost(t *testing.T) {
	t.Parallel()
	right, wrong, n := startPostgres(t, 5), startPostgres(t, 5), ferrytest.NewNode(t, "QM1")
	right.exec("CREATE TABLE applied (id int)")
	dbProxy := newProxy(t, right.port)
	pool, err := sql.Open("pgx", dataSource("postgres", dbProxy.port))
	must(t, err)
	restart := func(hcl string) {
		n.Kill()
		n.Configure(hcl)
		n.Start()
	}
	restart(databaseBlock("postgres", right.port))
	for id := range 2 {
		unit, err := n.Client().BeginGlobal(t.Context(), 0, client.Databases{"postgres": pool})
		must(t, err)
		rows, err := unit.SQL("postgres").QueryContext(t.Context(), fmt.Sprintf("INSERT INTO applied VALUES (%d) RETURNING id", id))
		must(t, err)
		defer rows.Close()
		point := dbProxy.breakAt("COMMIT PREPARED", false)
		go func() {
			<-point.reached
			n.Kill()
			point.proceed <- false
		}()
		must(t, unit.Commit(t.Context()))
		restart("log_level = \"info\"")
		all, err := n.Client().Transactions(t.Context())
		must(t, err)
		if id == 0 {
			restart(databaseBlock("postgres", wrong.port))
			n.Await("", []string{"tx"}, "watched")
			n.Await("", []string{"tx"}, "answers.\nNothing is in doubt.")
		} else {
			n.Expect("", "tx", 0, "put that back")
			n.MustRun("", "tx", "forget", all.Decisions[0].Unit)
			n.Expect("", "tx", 0, "Nothing is in doubt.")
		}
		restart(databaseBlock("postgres", right.port))
		right.await("SELECT count(*) FROM applied", fmt.Sprint(id+1))
	}
}
