module github.com/ferrymq/ferry/test/bench

go 1.26.0

require (
	github.com/Azure/go-amqp v1.7.0
	github.com/ferrymq/ferry v0.0.0
	github.com/nats-io/nats.go v1.56.0
	github.com/prometheus/procfs v0.22.0
	golang.org/x/sync v0.25.0
)

require (
	github.com/HdrHistogram/hdrhistogram-go v1.4.0 // indirect
	github.com/klauspost/compress v1.20.0 // indirect
	github.com/nats-io/nkeys v0.4.16 // indirect
	github.com/nats-io/nuid v1.0.1 // indirect
	golang.org/x/crypto v0.62.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
)

replace github.com/ferrymq/ferry => ../..
