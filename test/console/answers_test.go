package console

import (
	"slices"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/ferrymq/ferry/test/testwait"
)

// answers are the rules by which a tab loses or delays the API's answers. The server has done the work by then.
type answers struct {
	mu    sync.Mutex
	rules []*answerRule
}

type answerRule struct {
	method, urlPart string
	loses           bool          // It loses one answer. Otherwise it holds them all.
	caught          chan struct{} // It is sent to for an answer that the rule applies to.
	released        chan struct{}
}

// loseAnswer drops the next answer to a request whose URL has the text.
func (b browser) loseAnswer(method, urlPart string) {
	b.t.Helper()
	b.addRule(&answerRule{method: method, urlPart: urlPart, loses: true})
}

// heldAnswers are delayed until release.
type heldAnswers struct {
	b    browser
	rule *answerRule
}

func (b browser) holdAnswers(method, urlPart string) heldAnswers {
	b.t.Helper()
	rule := &answerRule{method: method, urlPart: urlPart, caught: make(chan struct{}, 1), released: make(chan struct{})}
	b.addRule(rule)
	return heldAnswers{b, rule}
}

// await returns once an answer is being held.
func (h heldAnswers) await() {
	h.b.t.Helper()
	testwait.Receive(h.b.t, h.rule.caught)
}

func (h heldAnswers) release() { close(h.rule.released) }

func (b browser) addRule(rule *answerRule) {
	b.t.Helper()
	b.answers.mu.Lock()
	b.answers.rules = slices.Insert(b.answers.rules, 0, rule)
	b.answers.mu.Unlock()
	command(b, fetch.Enable, fetch.EnableParams{Patterns: []*fetch.RequestPattern{{URLPattern: "*/v1/*", RequestStage: fetch.RequestStageResponse}}})
}

func (a *answers) ruleFor(request *network.Request) *answerRule {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, rule := range a.rules {
		if rule.method == request.Method && strings.Contains(request.URL, rule.urlPart) {
			if rule.loses {
				a.rules = slices.Delete(a.rules, i, i+1)
			}
			return rule
		}
	}
	return nil
}

// intercept ignores errors, since the page may have given up the request.
func (b browser) intercept(event any) {
	paused, ok := event.(*fetch.EventRequestPaused)
	if !ok {
		return
	}
	rule := b.answers.ruleFor(paused.Request)
	go func() {
		if rule != nil && rule.loses {
			_, _ = chromedp.Call(b.ctx, fetch.FailRequest, fetch.FailRequestParams{RequestID: paused.RequestID, ErrorReason: network.ErrorReasonConnectionAborted})
			return
		}
		if rule != nil {
			select {
			case rule.caught <- struct{}{}:
			default:
			}
			select {
			case <-rule.released:
			case <-b.ctx.Done():
			}
		}
		_, _ = chromedp.Call(b.ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: paused.RequestID})
	}()
}
