package output

import (
	_ "embed" // for the contracts
	"encoding/json"
)

// The contracts are documents whose keys have a fixed order. A test holds their
// limits and examples to the rules of package room.
var (
	// LiveViewContract tells an author how to write a Live View.
	//go:embed live-view.json
	LiveViewContract json.RawMessage

	// AppContract tells an author how to write a Generated App.
	//go:embed generated-app.json
	AppContract json.RawMessage
)
