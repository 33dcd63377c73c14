package room

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestALargeReportIsCutAndItsSenderKeepsItsOwn(t *testing.T) {
	own := ChangeReport{
		ChangeID: "change", Revision: 1, Digest: Digest(nil), State: ChangeOpen, Link: "javascript:alert(1)",
		Files: make([]ChangeFile, MaxChangeFiles+5), Checks: []Check{{Output: strings.Repeat("é", 2*MaxCheckOutput) + "FAIL"}},
	}
	sent := own
	for range 2 { // the client cleans it, and then the Room
		if err := sent.Clean(); err != nil {
			t.Fatal(err)
		}
	}
	output := sent.Checks[0].Output
	if Length(output) > MaxCheckOutput || !utf8.ValidString(output) || !strings.HasPrefix(output, "…") || !strings.HasSuffix(output, "FAIL") {
		t.Errorf("the output has %d characters, and starts %.10q", Length(output), output)
	}
	if len(sent.Files) != MaxChangeFiles || sent.FilesOmitted != 5 || sent.Link != "" || sent.Patch != own.Digest {
		t.Errorf("%d files and %d omitted, the link %q and the patch %q", len(sent.Files), sent.FilesOmitted, sent.Link, sent.Patch)
	}
	if Length(own.Checks[0].Output) < 2*MaxCheckOutput {
		t.Error("the sender's own report was cut")
	}
}
