package statedir

import (
	"os"
	"slices"
	"strings"
	"time"
)

const harnessLogPrefix, harnessLogSuffix = "harness-", ".log"

// HarnessLog returns the file that takes the standard error of a resident's Harness.
func (d Dir) HarnessLog(instanceID string) string {
	return d.path("logs", harnessLogPrefix+instanceID+harnessLogSuffix)
}

// HarnessLogs returns the ids of the residents that have a Harness log, the one
// written last first.
func (d Dir) HarnessLogs() []string {
	entries, _ := os.ReadDir(d.path("logs")) // missing before the first daemon
	var ids []string
	written := map[string]time.Time{}
	for _, e := range entries {
		name, ours := strings.CutPrefix(e.Name(), harnessLogPrefix)
		id, current := strings.CutSuffix(name, harnessLogSuffix)
		if info, err := e.Info(); ours && current && err == nil {
			ids, written[id] = append(ids, id), info.ModTime()
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return written[b].Compare(written[a]) })
	return ids
}

// PruneHarnessLogs removes all but the newest few logs of residents that are gone.
func (d Dir) PruneHarnessLogs(inUse func(instanceID string) bool) {
	const keep = 8
	gone := slices.DeleteFunc(d.HarnessLogs(), inUse)
	for _, id := range gone[min(keep, len(gone)):] {
		_ = os.Remove(d.HarnessLog(id))
		_ = os.Remove(d.HarnessLog(id) + ".old")
	}
}
