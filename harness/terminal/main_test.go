package terminal_test

import (
	"testing"

	"free4chat-agent/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunWithHighlighter(m) }
