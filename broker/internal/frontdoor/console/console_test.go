package console

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

// get takes the headers as pairs of a name and a value.
func get(instanceURLs []string, target string, headers ...string) *httptest.ResponseRecorder {
	mux, answer, request := http.NewServeMux(), httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil)
	Register(mux, func(*http.Request) []string { return instanceURLs })
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	mux.ServeHTTP(answer, request)
	return answer
}

func TestThePageNamesEachScriptUnderTheVersion(t *testing.T) {
	named := make(map[string]bool)
	for _, match := range regexp.MustCompile(`"(console/[^"]+)"`).FindAllStringSubmatch(get(nil, "/").Body.String(), -1) {
		named[match[1]] = true
		if answer := get(nil, "/"+match[1]); answer.Code != http.StatusOK || answer.Header().Get("Cache-Control") != keepForGood {
			t.Errorf("%s gives %d, %v", match[1], answer.Code, answer.Header())
		}
	}
	for name := range files().byName {
		if path.Ext(name) == ".js" && !named["console/@"+Version()+"/"+name] {
			t.Errorf("the page does not name %s", name)
		}
		if contentTypes[path.Ext(name)] == "" {
			t.Errorf("add the type of %s to contentTypes", name)
		}
	}
}

func TestWhatCanChangeIsCheckedEachTime(t *testing.T) {
	for _, target := range []string{"/", "/console/app.js"} {
		header := get(nil, target).Header()
		if again := get(nil, target, "If-None-Match", header.Get("ETag")); header.Get("Cache-Control") != checkEachTime || again.Code != http.StatusNotModified {
			t.Errorf("%s gives %v, and then %d", target, header, again.Code)
		}
	}
	if answer := get([]string{"http://b:9080"}, "/", "If-None-Match", get(nil, "/").Header().Get("ETag")); answer.Code != http.StatusOK {
		t.Errorf("a page that has other instances gives %d", answer.Code)
	}
}

func TestOnlyThisVersionsFilesAreServed(t *testing.T) {
	for _, name := range []string{"", "ui", "ui/", "index.html", "@0123456789abcdef/app.js", "@" + Version() + "/"} {
		if answer := get(nil, "/console/"+name); answer.Code != http.StatusNotFound {
			t.Errorf("%q gives %d: %.100s", name, answer.Code, answer.Body)
		}
	}
}

func TestFilesAreCompressedForThoseWhoAsk(t *testing.T) {
	plain, packed := get(nil, "/console/app.js", "Accept-Encoding", "gzip;q=0"), get(nil, "/console/app.js", "Accept-Encoding", "br, gzip")
	reader, err := gzip.NewReader(packed.Body)
	if err != nil {
		t.Fatal(err)
	}
	if unpacked, _ := io.ReadAll(reader); string(unpacked) != plain.Body.String() || packed.Header().Get("ETag") == plain.Header().Get("ETag") {
		t.Errorf("with %v the file is %.100q", packed.Header(), unpacked)
	}
}

func TestThePolicyAdmitsOnlyTheListOfEachInstance(t *testing.T) {
	for address, want := range map[string]string{
		"https://mq1.example.com:9080": " https://mq1.example.com:9080/v1/instances",
		"http://10.0.0.1:80":           " http://10.0.0.1:80/v1/instances",
		"https://[fd00::1]:9080":       " https://*:9080/v1/instances",
		"http://a;sandbox:1":           " http://*:1/v1/instances",
		"http://a:1; script-src *":     "",
	} {
		if got := policy([]string{address}); !strings.Contains(got, "connect-src 'self'"+want+"; base-uri") {
			t.Errorf("for %s the policy is %s", address, got)
		}
	}
}
