// Package docs gives the program the pages of the manual that it needs.
package docs

import _ "embed"

// BuiltInAgent is the page that Guide answers from. It must stay short enough
// for a small model's window.
//
//go:embed built-in-agent.md
var BuiltInAgent string
