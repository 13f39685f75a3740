//go:build xa

package xa

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// server is a database server of the test's own, on loopback.
type server struct {
	t        *testing.T
	kind     string // As a database block's type.
	dir      string
	port     int
	command  []string
	owner    *syscall.Credential
	process  *exec.Cmd
	pool     *sql.DB
	crashing syscall.Signal
}

func newServer(t *testing.T, kind string) *server {
	dir, err := os.MkdirTemp("", kind)
	must(t, err)
	s := &server{t: t, kind: kind, dir: dir, port: ferrytest.FreePort(t)}
	if os.Geteuid() == 0 { // Neither will run as root.
		nobody, err := user.Lookup("nobody")
		must(t, err)
		id, _ := strconv.Atoi(nobody.Uid)
		s.owner = &syscall.Credential{Uid: uint32(id), Gid: uint32(id)}
		must(t, os.Chown(dir, id, id))
	}
	s.pool, err = sql.Open(drivers[kind], dataSource(kind, s.port))
	must(t, err)
	s.pool.SetMaxIdleConns(0)
	t.Cleanup(func() {
		s.Kill()
		_ = os.RemoveAll(dir)
	})
	return s
}

var drivers = map[string]string{"postgres": "pgx", "mariadb": "mysql"}

func dataSource(kind string, port int) string {
	if kind == "postgres" {
		return fmt.Sprintf("postgres://app@127.0.0.1:%d/postgres?sslmode=disable", port)
	}
	return fmt.Sprintf("root@tcp(127.0.0.1:%d)/test", port)
}

// databaseBlock declares the server under the name of its kind.
func databaseBlock(kind string, port int) string {
	return fmt.Sprintf("database %q {\ntype = %q\nconnection = %q\n}\n", kind, kind, dataSource(kind, port))
}

func (s *server) prepare(command ...string) *exec.Cmd {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

func (s *server) initialise(command ...string) {
	if output, err := s.prepare(command...).CombinedOutput(); err != nil {
		s.t.Fatalf("%v: run make test-xa\n%s", err, output)
	}
}

func startPostgres(t *testing.T, maxPrepared int) *server {
	s := newServer(t, "postgres")
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		t.Fatal("PostgreSQL is not installed: run make test-xa")
	}
	s.initialise(found[0], "--no-sync", "--auth=trust", "--username=app", "--locale=C", "--encoding=UTF8", "data")
	s.command = []string{filepath.Join(found[0], "../postgres"), "-D", "data", "-h", "127.0.0.1", "-p", fmt.Sprint(s.port), "-k", "",
		"-c", fmt.Sprint("max_prepared_transactions=", maxPrepared), "-c", "recovery_init_sync_method=syncfs"}
	s.crashing = syscall.SIGQUIT // Unlike SIGKILL it takes the server's other processes along. Nothing is flushed.
	s.Start()
	return s
}

func startMariaDB(t *testing.T) *server {
	s := newServer(t, "mariadb")
	options := []string{"--no-defaults", "--tmpdir=" + s.dir, "--datadir=" + filepath.Join(s.dir, "data"), "--innodb-log-file-size=8M", "--innodb-buffer-pool-size=32M"}
	s.initialise(append(append([]string{"mariadb-install-db"}, options...), "--auth-root-authentication-method=normal", "--skip-name-resolve")...)
	s.command = append(append([]string{"/usr/sbin/mariadbd"}, options...),
		"--bind-address=127.0.0.1", fmt.Sprint("--port=", s.port), "--socket="+filepath.Join(s.dir, "socket"), "--skip-name-resolve")
	s.crashing = syscall.SIGKILL
	s.Start()
	return s
}

func (s *server) Start() {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	must(s.t, err)
	defer log.Close()
	s.process = s.prepare(s.command...)
	s.process.Stdout, s.process.Stderr = log, log
	must(s.t, s.process.Start())
	testwait.Until(s.t, func() error {
		if err := s.pool.Ping(); err != nil {
			logged, _ := os.ReadFile(log.Name())
			return fmt.Errorf("%w\n%s", err, logged)
		}
		return nil
	})
}

func (s *server) Kill() {
	if s.process != nil {
		_ = s.process.Process.Signal(s.crashing)
		_ = s.process.Wait()
		s.process = nil
	}
}

// exec runs statements on one connection, and closes it.
func (s *server) exec(statements ...string) {
	s.t.Helper()
	conn, err := s.pool.Conn(s.t.Context())
	must(s.t, err)
	defer conn.Close()
	for _, statement := range statements {
		_, err := conn.ExecContext(s.t.Context(), statement)
		must(s.t, err)
	}
}

// query returns the last column of each row, on one line.
func (s *server) query(statement string) string {
	s.t.Helper()
	rows, err := s.pool.Query(statement)
	must(s.t, err)
	defer rows.Close()
	columns, _ := rows.Columns()
	var value string
	var values []string
	for rows.Next() {
		targets := make([]any, len(columns))
		for i := range targets {
			targets[i] = &value
		}
		must(s.t, rows.Scan(targets...))
		values = append(values, value)
	}
	must(s.t, rows.Err())
	return strings.Join(values, " ")
}

func (s *server) await(statement, want string) {
	s.t.Helper()
	testwait.Until(s.t, func() error {
		if got := s.query(statement); got != want {
			return fmt.Errorf("%s in %s gives %q, want %q", statement, s.kind, got, want)
		}
		return nil
	})
}

var listPrepared = map[string]string{"postgres": "SELECT gid FROM pg_prepared_xacts ORDER BY prepared", "mariadb": "XA RECOVER"}
