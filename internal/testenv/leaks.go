package testenv

import "go.uber.org/goleak"

// RunWithHighlighter is goleak.VerifyTestMain for tests that may colour code.
// The highlighter's clock stops by itself, a second after its last use.
func RunWithHighlighter(m goleak.TestingM) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
}
