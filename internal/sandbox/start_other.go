//go:build !linux

package sandbox

import (
	"os/exec"
	"time"
)

// Conceal does nothing where there is no sandbox.
func Conceal() error { return nil }

type keeper struct{}

func (sandbox) start(*exec.Cmd, time.Duration) (func() error, error) { return nil, errNotLinux }
