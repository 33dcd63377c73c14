//go:build !linux

package sandbox

import (
	"os/exec"
	"time"
)

type keeper struct{}

func (sandbox) start(*exec.Cmd, time.Duration) (func() error, error) { return nil, errNotLinux }
