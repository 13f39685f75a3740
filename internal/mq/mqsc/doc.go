// Package mqsc is the syntax of MQSC, IBM MQ's command language, and the format of runmqsc's
// output. Nothing here needs a queue manager, so the server and the offline check share it.
//
// A script becomes commands in these steps:
//
//   - reader.go splits it into statements.
//   - scanner.go, lexer.go and parser.go turn a statement into parameters.
//   - bind.go checks those against the grammar files, and builds a Command (command.go). The grammar
//     is written with rule.go and option.go. inserts.go expands +QMNAME+, and filter.go is WHERE.
//
// result.go is a command's answer, and output.go prints it. The check files predict what a script
// would do, complete.go serves the shell's Tab key, and dump.go writes definitions as a script.
package mqsc
