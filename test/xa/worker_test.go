//go:build xa

package xa

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

// worker is the application: a process that applies transfers until it is killed.
type worker struct {
	t       *testing.T
	env     []string
	process *exec.Cmd
}

func (w *worker) Start() {
	w.process = exec.Command(os.Args[0])
	w.process.Env = append(os.Environ(), w.env...)
	_, err := w.process.StdinPipe()
	must(w.t, err)
	must(w.t, w.process.Start())
}

func (w *worker) Kill() {
	if w.process != nil {
		_ = w.process.Process.Kill()
		_ = w.process.Wait()
		w.process = nil
	}
}

func init() {
	asWorker = func() {
		var threads, postgresPort, mariaPort int
		var url string
		_, _ = fmt.Sscan(os.Getenv(workerVariable), &threads, &url, &postgresPort, &mariaPort)
		ferry, err := client.New(client.Config{URL: url})
		if err != nil {
			log.Fatal(err)
		}
		databases := client.Databases{}
		databases["postgres"], _ = sql.Open("pgx", dataSource("postgres", postgresPort))
		databases["mariadb"], _ = sql.Open("mysql", dataSource("mariadb", mariaPort))
		for range threads {
			go func() {
				for pace := time.Tick(20 * time.Millisecond); ; {
					if transfer(context.Background(), ferry, databases) != nil {
						<-pace
					}
				}
			}()
		}
		_, _ = io.Copy(io.Discard, os.Stdin) // It ends with the test.
		os.Exit(0)
	}
}

// transfer moves money from an account in PostgreSQL to one in MariaDB. Nothing in it would stop a message from being applied twice.
func transfer(ctx context.Context, ferry *client.Client, databases client.Databases) error {
	unit, err := ferry.BeginGlobal(ctx, time.Second, databases)
	if err != nil {
		return err
	}
	defer unit.Backout(ctx) //nolint:errcheck // The time-out does the same.
	got, err := unit.Get(ctx, "IN", client.GetOptions{Wait: 100 * time.Millisecond})
	if len(got) == 0 {
		return err
	}
	var id, account, amount int
	_, _ = fmt.Sscan(string(got[0].Body), &id, &account, &amount)
	for _, name := range []string{"postgres", "mariadb"} {
		amount = -amount
		for _, statement := range []string{
			fmt.Sprintf("INSERT INTO applied VALUES (%d)", id),
			fmt.Sprintf("UPDATE accounts SET balance = balance + %d WHERE id = %d", amount, account),
		} {
			if _, err := unit.SQL(name).ExecContext(ctx, statement); err != nil {
				return err
			}
		}
	}
	if _, err := unit.Put(ctx, "OUT", client.PutOptions{}, client.Text(fmt.Sprint(id))); err != nil {
		return err
	}
	return unit.Commit(ctx)
}
