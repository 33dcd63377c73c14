package reply

import (
	"strings"
	"testing"
)

func FuzzOnlyAControlLineIsCut(f *testing.F) {
	f.Add("Hello\n" + targetsPrefix + "a,b,a]]")
	f.Add(targetsPrefix + "a]]\n" + leaveLine)
	f.Fuzz(func(t *testing.T, text string) {
		body, controls := cutControls(text)
		cut, kept := strings.CutPrefix(strings.TrimSpace(text), body)
		acts := controls.Leave || controls.Targets != nil
		if cut = strings.TrimSpace(cut); !kept || acts != (cut != "") || strings.Contains(cut, "\n") {
			t.Errorf("it became %q and %+v", body, controls)
		}
	})
}
