package rig

import "time"

// CPU waits for the command to end, and returns the processor time that it used.
func (p *Process) CPU() time.Duration {
	p.tb.Helper()
	p.Wait()
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
}
