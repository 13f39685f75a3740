//go:build oidc

package oidc

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/testwait"
)

const confidential = patient + "client_id = \"console\"\n client_secret = \"console secret\"\n"

// visitProvider begins a sign-in, logs in at the provider, and returns the query with which that sends the browser back.
// change may alter the request that the browser takes there.
func (b browser) visitProvider(user string, change func(url.Values)) url.Values {
	t := b.site.t
	t.Helper()
	answer := b.call("POST", "/v1/login/oidc", "", fmt.Sprintf(`{"redirect_uri": %q}`, b.site.URL()+"/"))
	var begun struct{ URL string }
	if err := json.Unmarshal([]byte(strings.TrimPrefix(answer, "200 OK")), &begun); err != nil {
		t.Fatal(answer)
	}
	page, err := url.Parse(begun.URL)
	must(t, err)
	query := page.Query()
	query.Set("prompt", "login")
	if change != nil {
		change(query)
	}
	page.RawQuery = query.Encode()
	form, err := b.Get(page.String())
	must(t, err)
	must(t, form.Body.Close())
	back, err := b.PostForm(form.Request.URL.String(), url.Values{"name": {user}})
	must(t, err)
	must(t, back.Body.Close())
	if !back.Request.URL.Query().Has("code") {
		t.Fatalf("the provider leaves the browser at %s", back.Request.URL)
	}
	return back.Request.URL.Query()
}

func (b browser) finish(state, code string) string {
	return b.call(http.MethodPut, "/v1/login/oidc", "", fmt.Sprintf(`{"redirect_uri": %q, "state": %q, "code": %q}`, b.site.URL()+"/", state, code))
}

func (b browser) signIn(user string) string {
	back := b.visitProvider(user, nil)
	return b.finish(back.Get("state"), back.Get("code"))
}

func TestASignInHoldsOnlyInTheBrowserThatBeganIt(t *testing.T) {
	s := startSite(t, confidential, "")
	first, second := s.newBrowser(), s.newBrowser()
	olga := first.visitProvider("olga", nil)
	expect(t, second.finish(olga.Get("state"), olga.Get("code")), "401 ", "did not begin in this browser")
	rita := second.visitProvider("rita", nil)
	expect(t, second.finish(olga.Get("state"), olga.Get("code")), "401 ", "did not begin in this browser")
	expect(t, second.finish(rita.Get("state"), olga.Get("code")), "401 ", "the provider has refused") // By PKCE.
	changed := second.visitProvider("rita", func(query url.Values) { query.Set("nonce", "another") })
	expect(t, second.finish(changed.Get("state"), changed.Get("code")), "401 ", "another sign-in")
	expect(t, second.whoAmI(""), "401 ")
	expect(t, s.newBrowser().signIn("guest"), "403 ", "is in no group")

	expect(t, first.signIn("olga"), "204 ")
	expect(t, first.whoAmI(""), `"oidc:olga"`, `"admin"`)
	first.call("DELETE", "/v1/login", "", "")
	expect(t, first.whoAmI(""), "401 ")

	for _, elsewhere := range []string{"", "https://127.0.0.3/", "javascript:1", strings.Replace(s.URL(), "https", "http", 1), s.URL() + "/?next=x", s.URL() + "@127.0.0.3/"} {
		expect(t, first.call("POST", "/v1/login/oidc", "", fmt.Sprintf(`{"redirect_uri": %q}`, elsewhere)), "400 ")
	}
}

func TestAMadeUpCodeIsAFailedLoginAndNoOutage(t *testing.T) {
	s := startSite(t, confidential, "")
	b := s.newBrowser()
	state := b.visitProvider("olga", nil).Get("state")
	for _, code := range []string{"", "made-up", strings.Repeat("x", 200<<10)} {
		expect(t, b.finish(state, code), "401 ", "the provider has refused")
	}
	if status := s.MustRun("", "status"); strings.Contains(status, "login provider") {
		t.Errorf("a caller who has not logged in has caused a warning:\n%s", status)
	}
}

// signInBriefly signs in with ID tokens that last a few seconds, or longer if the machine is too busy for those.
func (s site) signInBriefly() (b browser) {
	s.issuer.Lifetime = 2
	testwait.Until(s.t, func() error {
		s.issuer.Lifetime++
		s.issuer.Save()
		b = s.newBrowser()
		return lacks(b.signIn("olga")+b.whoAmI(""), "204 ", `"admin"`)
	})
	return b
}

func TestASignInIsRenewedWhileTheProviderAgrees(t *testing.T) {
	s := startSite(t, confidential, "")
	b := s.signInBriefly()
	s.issuer.Lifetime = 10
	s.issuer.Users["olga"] = []string{"audit"}
	s.issuer.Save()
	testwait.Until(t, func() error { return lacks(b.whoAmI(""), `"reader"`) })
	delete(s.issuer.Users, "olga")
	s.issuer.Save()
	testwait.Until(t, func() error { return lacks(b.whoAmI(""), "401 ") })
}

// The console shows its login page only for the status 401.
func TestASignInThatRunsOutInAnOutageLetsTheFilesAdministratorLogIn(t *testing.T) {
	s := startSite(t, confidential, "")
	b := s.signInBriefly()
	s.issuer.Stop()
	testwait.Until(t, func() error { return lacks(b.whoAmI(""), "401 ") })
	expect(t, b.call("POST", "/v1/login", "", fmt.Sprintf(`{"password": %q}`, s.Login.Token))+b.whoAmI(""), "204 ", `"user":"admin"`)
}

func TestASignInWithoutARefreshTokenEndsWithItsIDToken(t *testing.T) {
	b := startSite(t, patient+`client_id = "public"`, "").signInBriefly()
	testwait.Until(t, func() error { return lacks(b.whoAmI(""), "401 ") })
}

func TestASignInThatCannotWorkSaysWhy(t *testing.T) {
	s := startSite(t, patient, "")
	begin := func() string {
		return s.newBrowser().call("POST", "/v1/login/oidc", "", fmt.Sprintf(`{"redirect_uri": %q}`, s.URL()+"/"))
	}
	expect(t, begin(), "400 ", "client_id")
	s.configure(patient+"client_id = \"console\"\n client_secret = \"wrong\"", "")
	s.MustRun("", "reload")
	expect(t, s.newBrowser().signIn("olga"), "502 ")
	s.AwaitLog("check client_id and client_secret")
	s.issuer.Stop()
	testwait.Until(t, func() error { return lacks(begin(), "502 ", "unavailable") })
}
