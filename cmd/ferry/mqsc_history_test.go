package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheHistoryKeepsNoSecret(t *testing.T) {
	t.Parallel()
	secrets := []string{
		"ALTER QMGR INITKEY('s3cret')", "alter qmgr sslcryp ('s3cret')", "ALTER QMGR KEYRPWD('s3cret'", "ALTR QMGR INITKEY='s3cret'",
		"DEFINE AUTHINFO(A) LDAPPWD 's3cret'", "DEFINE CHANNEL(C) PASSWORD(s3cret)",
	}
	harmless := []string{"DISPLAY QMGR INITKEY", "DEFINE QLOCAL(PASSWORD.RESETS)"}
	h := history{filepath.Join(t.TempDir(), "history")}
	check := func() {
		t.Helper()
		if content, err := os.ReadFile(h.path); string(content) != strings.Join(harmless, "\n")+"\n" {
			t.Errorf("the file holds %q: %v", content, err)
		}
	}
	for _, command := range slices.Concat(secrets, harmless) {
		if err := h.add(command); err != nil {
			t.Fatal(err)
		}
	}
	check()

	// A file that has secrets already loses them.
	if err := os.WriteFile(h.path, []byte(strings.Join(slices.Concat(secrets, harmless), "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	if loaded, err := h.load(); err != nil || !slices.Equal(loaded, harmless) {
		t.Errorf("loaded %q: %v", loaded, err)
	}
	check()
}
