package config

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestSecretsComeFromFilesAndVariables(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("TEST_NAME", "QM9")
	t.Setenv("TEST_SECRET", "two")
	file, err := read(t, `
		name = env("TEST_NAME")
		allow_program {
			command = ["/bin/true"]
			secrets = ["A=${file("s.mqsc")}", "B=${env("TEST_UNSET", env("TEST_SECRET"))}"]
		}`, "\ufeffone \r\n")
	if err != nil {
		t.Fatal(err)
	}
	if got := file.Allowed.Commands[0].Secrets; !slices.Equal(got, []string{"A=one", "B=two"}) {
		t.Errorf("the program gets %q", got)
	}
	if got := file.Allowed.Withheld; !slices.Equal(got, []string{"TEST_SECRET", "TEST_UNSET"}) {
		t.Errorf("%q are withheld", got)
	}
}

func TestFaultsOfFilesSecretsAndOSUsers(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("folder", 0o700); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		`name = file("missing")`:      "missing",
		`name = file("folder")`:       "must be a regular file",
		`name = file("s.mqsc")`:       "at most 64 KiB",
		`os_users = ["no such user"]`: "os_users",
		`os_users = [-1]`:             "os_users",
		"allow_program {\n command = [\"/bin/true\"]\n secrets = [\"hunter2\"]\n}": "NAME=VALUE",
	} {
		_, err := read(t, text, strings.Repeat("x", 64<<10+1))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
