package client

import (
	"context"
	"database/sql"
)

// SQL runs statements within a [GlobalUnit]. They must neither commit nor roll back. Rows that are still open when the
// unit ends are closed.
type SQL interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// statements remembers its open results, since a [sql.Conn] can neither run a statement nor close while one is open.
type statements struct {
	conn *sql.Conn
	open []func()
}

func (s *statements) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return s.conn.ExecContext(ctx, query, args...)
}

func (s *statements) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	rows, err := s.conn.QueryContext(ctx, query, args...)
	if err == nil {
		s.open = append(s.open, func() { _ = rows.Close() })
	}
	return rows, err
}

func (s *statements) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	row := s.conn.QueryRowContext(ctx, query, args...)
	s.open = append(s.open, func() { _ = row.Scan() }) // Scanning is the only way to close it.
	return row
}

func (s *statements) closeRows() {
	for _, closeResult := range s.open {
		closeResult()
	}
	s.open = nil
}
