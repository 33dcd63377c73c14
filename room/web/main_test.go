package web_test

import (
	"testing"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunWithHighlighter(browsertest.Sharing{M: m}) }
