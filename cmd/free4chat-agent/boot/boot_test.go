package boot

import (
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"
)

func TestACommandsOwnSettingOutlastsTheRespite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ResumeGC()
		SetGCPercent(70)
		time.Sleep(2 * respite)
		if got := debug.SetGCPercent(100); got != 70 {
			t.Errorf("the collector is set to %d, want 70", got)
		}
	})
}
