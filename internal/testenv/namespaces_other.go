//go:build !linux

package testenv

import "os/exec"

// ForbidNamespaces has nothing to do on a system without them.
func ForbidNamespaces(*exec.Cmd) {}
