package launch

import (
	"runtime"
	"slices"
	"strings"
	"sync"
)

// loginVariables are those by which the ferry command and the databases' drivers log in.
var loginVariables = []string{
	"FERRY_TOKEN", "FERRY_USER", "FERRY_PASSWORD", "FERRY_CERT", "FERRY_KEY",
	"FERRY_MEMBER_TOKEN", "FERRY_MEMBER_USER", "FERRY_MEMBER_PASSWORD",
	"FERRY_AMQP_URL", // It may have a user and a password.
	"PGUSER", "PGPASSWORD", "PGPASSFILE", "PGSERVICE", "PGSERVICEFILE", "PGSSLCERT", "PGSSLKEY", "PGSSLPASSWORD",
	"MYSQL_PWD",
}

// neverSecret are variables that every program needs, and that a secret's expression may read for a path or a name.
var neverSecret = []string{"PATH", "HOME", "USER", "LOGNAME", "TMPDIR"}

// Secrets holds the names of the variables that a configuration file has read as secrets. It is safe for concurrent use.
type Secrets struct {
	mu    sync.Mutex
	names []string
}

// Add withholds more variables. None is ever taken out, because this process's environment keeps a secret that the file
// has ceased to use.
func (s *Secrets) Add(names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if !hasName(s.names, name) && !hasName(neverSecret, name) {
			s.names = append(s.names, name)
		}
	}
}

func (s *Secrets) has(name string) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return hasName(s.names, name)
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool {
		return other == name || runtime.GOOS == "windows" && strings.EqualFold(other, name)
	})
}

func (l *Launcher) withholds(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return (hasName(loginVariables, name) || l.Secrets.has(name)) && !hasName(l.Pass, name)
}

// environment returns a program's variables, as NAME=VALUE. Where a name comes twice, the later value counts.
func (l *Launcher) environment(inherited []string, command Command) []string {
	variables := slices.DeleteFunc(inherited, l.withholds)
	variables = append(variables, "FERRY_URL="+l.URL)
	if l.CA != "" {
		variables = append(variables, "FERRY_CA="+l.CA)
	}
	return append(variables, command.Secrets...)
}
