package admin

import "testing"

func TestAVersionHasEightDigits(t *testing.T) {
	for version, want := range map[string]string{"v1.12.3": "01120300", "v0.2.1-0.20270101-abcdef+dirty": "00020100", "(devel)": "00000000", "v1.2.345": "01029900"} {
		if got := versionCode(version); got != want {
			t.Errorf("%s is written %s, want %s", version, got, want)
		}
	}
}
