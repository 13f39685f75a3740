package xa

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/xasql"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	queryTimeout   = 5 * time.Second
	maxConnections = 8
)

// Database is a database block of the configuration file.
type Database struct {
	Name    string
	Dialect string // xasql.Postgres or xasql.MySQL.
	Source  string // The driver's connection string, which holds a secret.
}

// Open returns a pool, without connecting. Its error does not repeat the source, which holds a secret.
func (d Database) Open() (*sql.DB, error) {
	if d.Dialect == xasql.Postgres {
		config, err := pgx.ParseConfig(d.Source)
		if err != nil {
			return nil, errors.New("the connection must be like postgres://USER:PASSWORD@HOST:5432/DATABASE, with any special character percent-encoded, and any file that it names readable")
		}
		return stdlib.OpenDB(*config), nil
	}
	config, err := mysql.ParseDSN(d.Source)
	if err != nil || strings.HasPrefix(d.Source, "mysql://") || strings.HasPrefix(d.Source, "mariadb://") {
		return nil, errors.New("the connection must be like USER:PASSWORD@tcp(HOST:3306)/DATABASE")
	}
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	return sql.OpenDB(connector), err
}

// database is the coordinator's own connection pool for a Database, and its resolver's state.
type database struct {
	Database
	pool          *sql.DB
	prefix        string                 // Starts every global transaction id of this queue manager.
	lastError     atomic.Pointer[string] // Nil before the first contact, and then blank if all is well.
	wake          wake.Signal
	detachedSince map[string]time.Time // Since when each branch has had no connection. Only the resolver uses it.
}

func (d *database) branch(unit string) xasql.Branch {
	return xasql.Branch{Dialect: d.Dialect, Global: d.prefix + unit, Database: d.Name}
}

func (d *database) unreachable(cause error) error {
	return reason.Errorf(reason.ParticipantNotAvailable, "database %s cannot be reached: %s", d.Name, strings.Join(strings.Fields(cause.Error()), " "))
}

// check refuses a database that could not take part.
func (d *database) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	query, allowed := "SELECT 1", 0
	if d.Dialect == xasql.Postgres {
		query = "SELECT current_setting('max_prepared_transactions')::int"
	}
	if err := d.pool.QueryRowContext(ctx, query).Scan(&allowed); err != nil {
		return d.unreachable(err)
	} else if allowed == 0 {
		return reason.Errorf(reason.ParticipantNotAvailable,
			"database %s has prepared transactions turned off: set max_prepared_transactions to its max_connections, and restart it", d.Name)
	}
	return nil
}

// prepared lists the units of work of this queue manager, and of no other, that have a prepared branch in the database.
func (d *database) prepared(ctx context.Context) (map[string]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	query := "XA RECOVER"
	if d.Dialect == xasql.Postgres {
		query = "SELECT 0, 0, 0, gid FROM pg_prepared_xacts WHERE database = current_database()"
	}
	rows, err := d.pool.QueryContext(ctx, query)
	if err != nil {
		return nil, d.unreachable(err)
	}
	defer rows.Close()
	units := make(map[string]bool)
	for rows.Next() {
		var format, globalLength, branchLength int
		var id string
		if err := rows.Scan(&format, &globalLength, &branchLength, &id); err != nil {
			return nil, d.unreachable(err)
		}
		global, name, _ := strings.Cut(id, ":")
		if format == xasql.FormatID && globalLength <= len(id) {
			global, name = id[:globalLength], id[globalLength:]
		}
		if unit, ours := strings.CutPrefix(global, d.prefix); ours && name == d.Name && xasql.IsName(unit) {
			units[unit] = true
		}
	}
	if err := rows.Err(); err != nil {
		return nil, d.unreachable(err)
	}
	return units, nil
}

// abandoned returns those of the units whose branches can be finished now. MariaDB can lose a commit that arrives while the
// branch's own connection is closing, so there the branch must have been without a connection for a while.
func (d *database) abandoned(ctx context.Context, units []string) (left []string, err error) {
	if d.Dialect == xasql.Postgres {
		return units, nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	before := d.detachedSince
	d.detachedSince = make(map[string]time.Time)
	for _, unit := range units {
		var free bool
		if err := d.pool.QueryRowContext(ctx, d.branch(unit).DisconnectedQuery()).Scan(&free); err != nil {
			return left, d.unreachable(err)
		} else if free {
			d.detachedSince[unit] = cmp.Or(before[unit], time.Now())
			if time.Since(d.detachedSince[unit]) >= pollInterval/2 {
				left = append(left, unit)
			}
		}
	}
	return left, nil
}

// finish commits or rolls back a branch. "No such branch" is neither a failure nor a success: only the next listing can tell.
func (d *database) finish(ctx context.Context, unit string, commit bool) error {
	const unknownXID, changedNothing, undefinedObject, busy = 1397, 1402, "42704", "55000"
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	statement := d.branch(unit).Finish(commit)
	_, err := d.pool.ExecContext(ctx, statement)
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && (refusal.Number == unknownXID || refusal.Number == changedNothing) {
		return nil
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); err == nil || ok && (refusal.Code == undefinedObject || refusal.Code == busy) {
		return nil
	}
	return reason.Errorf(reason.ParticipantNotAvailable, "database %s fails %s: %v; its block needs the application's user, or one who may finish that user's transactions", d.Name, statement, err)
}
