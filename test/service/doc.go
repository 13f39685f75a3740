// Package service tests, through real processes, that a cluster works as one service. make test-service runs it.
package service
