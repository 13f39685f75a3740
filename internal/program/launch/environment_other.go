//go:build !linux

package launch

func hideOwnEnvironment() {}
