package speed_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/runtime/store"
)

// BenchmarkAudit times "audit" on a record of 20,000 decisions, beside "version":
// the newest page and all of it, from the file and then from a daemon.
func BenchmarkAudit(b *testing.B) {
	m := rig.New(b)
	must(b, os.MkdirAll(m.State, 0o700))
	s, err := store.Open(filepath.Join(m.State, store.FileName))
	must(b, err)
	for i := range 20_000 {
		must(b, s.Record(store.Decision{
			InstanceID: strings.Repeat("i", 36), RoomID: "quiet-otter-0123456789ab", TaskID: strings.Repeat("t", 36), RequestID: fmt.Sprintf("%036d", i),
			Kind: "execute", What: "go test ./internal/split -run TestSplit", Fingerprint: "0123456789abcdef",
			Outcome: store.Allowed, OptionID: "allow", OptionName: "Allow", Who: "Ada", WhoID: strings.Repeat("w", 36),
		}))
	}
	must(b, s.Close())
	run := func(times *samples, args ...string) (used time.Duration) {
		began, cmd := time.Now(), m.Command(args...)
		must(b, cmd.Run())
		*times, used = append(*times, time.Since(began)), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
		return used
	}
	for _, source := range []string{"file", "daemon"} {
		if source == "daemon" {
			m.OK("capability", "list") // which starts one
		}
		var version, page, all, versionCPU, pageCPU samples
		for range 15 {
			versionCPU = append(versionCPU, run(&version, "version"))
			pageCPU = append(pageCPU, run(&page, "audit", "--tail", "50"))
			run(&all, "audit")
		}
		report(b, source+"-page", page, version)
		report(b, source+"-page-cpu", pageCPU, versionCPU) // of the command, and not the daemon
		b.ReportMetric(all.ms(0.5), source+"-all-ms")
	}
	b.ReportMetric(0, "ns/op")
}
