package main

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/ferrymq/ferry/client"
)

// demoSelector matches the messages that demoMessage makes.
const demoSelector = "generated_by = 'ferry demo'"

func demoMessage(contentType, body string, properties client.Properties) client.Message {
	m := client.Text(body)
	m.ContentType, m.Properties = contentType, properties
	m.Properties["generated_by"] = client.String("ferry demo")
	return m
}

func oneOf[T any](choices ...T) T { return choices[rand.IntN(len(choices))] }

type demoPayment struct {
	Order    int     `json:"order"`
	Customer string  `json:"customer"`
	Country  string  `json:"country"`
	Method   string  `json:"method"`
	Amount   float64 `json:"amount"`
}

func randomPayment() demoPayment {
	return demoPayment{
		Order:    100_000 + rand.IntN(900_000),
		Customer: oneOf("Corner Café", "Harbour Hotel", "Hill School", "Mill Bakery", "Station Kiosk"),
		Country:  oneOf("DE", "FR", "IE", "NL", "SE"),
		Method:   oneOf("card", "card", "card", "card", "transfer", "transfer", "invoice"),
		Amount:   float64(500+rand.IntN(25_000)) / 100,
	}
}

func parsePayment(m client.Message) (p demoPayment, valid bool) {
	valid = json.Unmarshal(m.Body, &p) == nil
	return p, valid
}

func (p demoPayment) message() client.Message {
	body, _ := json.Marshal(p) // It holds only text and numbers.
	return p.describedBy("application/json", string(body))
}

func invoiceFor(p demoPayment) client.Message {
	const layout = `<invoice order="%d"><customer country="%s">%s</customer><total currency="EUR">%.2f</total><terms days="30"/></invoice>`
	return p.describedBy("application/xml", fmt.Sprintf(layout, p.Order, p.Country, p.Customer, p.Amount))
}

func (p demoPayment) describedBy(contentType, body string) client.Message {
	m := demoMessage(contentType, body, client.Properties{
		"order": client.Long(int64(p.Order)), "country": client.String(p.Country), "amount": client.Double(p.Amount), "large": client.Bool(p.Amount > 200),
	})
	m.CorrelationText = fmt.Sprint("order-", p.Order)
	return m
}

func randomPrice() (topic string, _ client.Message) {
	goods := oneOf("fruit/apples", "fruit/pears", "fruit/plums", "drinks/coffee", "drinks/tea")
	price := math.Round(float64(len(goods))*(25+2*rand.Float64())) / 100
	body := fmt.Sprintf(`{"goods":%q,"price":%.2f,"currency":"EUR"}`, goods, price)
	return "prices/" + goods, demoMessage("application/json", body, client.Properties{"price": client.Double(price)})
}
