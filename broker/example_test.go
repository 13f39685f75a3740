package broker_test

import (
	"context"
	"fmt"
	"os"

	"github.com/ferrymq/ferry/broker"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ExampleReadConfig() {
	config, _, err := broker.ReadConfig("../configs/single/node.hcl")
	if err != nil {
		panic(err)
	}
	config.Listen, config.HTTP = "127.0.0.1:0", "127.0.0.1:0"
	config.DataDir = must(os.MkdirTemp("", "ferry"))
	config.LogLevel = 0
	defer os.RemoveAll(config.DataDir)

	node := must(broker.Start(config))
	defer node.Close()

	for _, queue := range must(node.Client().Queues(context.Background(), "ORDERS*")) {
		fmt.Println(queue.Name, queue.Type)
	}
	// Output:
	// ORDERS local
	// ORDERS.URGENT alias
}
