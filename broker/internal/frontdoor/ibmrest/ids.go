package ibmrest

import (
	"strings"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/internal/mq/message"
)

func (v version) formatID(id message.ID) string {
	if v >= 3 {
		return "ID:" + id.String()
	}
	return id.String()
}

// formatCorrelation uses the text form only if that would parse to the same id when a responder sends it back.
func (v version) formatCorrelation(m *message.Message) string {
	if m.CorrelationID.IsZero() {
		return ""
	}
	if text := rest.CorrelationText(m); v >= 3 && text != "" && len(text) <= rest.MaxCorrelationText {
		echoed, _, err := v.parseCorrelation(correlationIDHeader, strings.TrimSpace(rest.HeaderText(text)))
		if err == nil && echoed == m.CorrelationID {
			return text
		}
	}
	return v.formatID(m.CorrelationID)
}

// isJMSID reports whether text is an id such as Qpid JMS makes. "ID:" followed by nothing but hexadecimal digits
// is not one: it stands for 24 bytes.
func isJMSID(text string) bool {
	digits, marked := strings.CutPrefix(text, "ID:")
	return marked && strings.Trim(digits, "0123456789abcdefABCDEF") != ""
}

// parseID takes the hexadecimal forms of all versions, since none can be mistaken for another.
func (v version) parseID(name, given string) (message.ID, error) {
	if given == "" {
		return message.ID{}, nil
	}
	if v >= 3 && isJMSID(given) {
		return message.IDOfText([]byte(given)), nil
	}
	id, err := message.ParseID(strings.TrimPrefix(given, "ID:"))
	if err != nil {
		return id, web.BadRequest("%s: %v", name, err)
	}
	return id, nil
}

// parseCorrelation also returns the text, if the id was given as text. name is the header or parameter, for errors.
func (v version) parseCorrelation(name, given string) (id message.ID, text string, err error) {
	if v >= 3 && (isJMSID(given) || !strings.HasPrefix(given, "ID:")) {
		return message.IDOfText([]byte(given)), given, nil
	}
	id, err = v.parseID(name, given)
	return id, "", err
}
