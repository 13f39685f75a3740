package httpapi

import (
	"strings"

	"github.com/ferrymq/ferry/internal/mq/message"
)

func (v ibmVersion) formatID(id message.ID) string {
	if v >= 3 {
		return "ID:" + id.String()
	}
	return id.String()
}

// formatCorrelation gives a form that stands for the same id when a responder sends it back.
func (v ibmVersion) formatCorrelation(m *message.Message) string {
	if m.CorrelationID.IsZero() {
		return ""
	}
	if text := correlationText(m); v >= 3 && text != "" && len(text) <= maxCorrelationText {
		echoed, _, err := v.parseCorrelation(ibmCorrelationID, strings.TrimSpace(headerText(text)))
		if err == nil && echoed == m.CorrelationID {
			return text
		}
	}
	return v.formatID(m.CorrelationID)
}

// parseIBMID takes the forms of all versions, since none can be mistaken for another.
func parseIBMID(name, text string) (message.ID, error) {
	if text == "" {
		return message.ID{}, nil
	}
	id, err := message.ParseID(strings.TrimPrefix(text, "ID:"))
	if err != nil {
		return id, badRequest("%s: %v", name, err)
	}
	return id, nil
}

// isJMSID reports an id such as Qpid JMS makes. Only hexadecimal digits after "ID:" are meant as 24 bytes.
func isJMSID(text string) bool {
	digits, marked := strings.CutPrefix(text, "ID:")
	return marked && strings.Trim(digits, "0123456789abcdefABCDEF") != ""
}

func (v ibmVersion) parseMessageID(name, given string) (message.ID, error) {
	if v >= 3 && isJMSID(given) {
		return message.IDOfText([]byte(given)), nil
	}
	return parseIBMID(name, given)
}

func (v ibmVersion) parseCorrelation(name, given string) (id message.ID, text string, err error) {
	if v >= 3 && (isJMSID(given) || !strings.HasPrefix(given, "ID:")) {
		return message.IDOfText([]byte(given)), given, nil
	}
	id, err = parseIBMID(name, given)
	return id, "", err
}
