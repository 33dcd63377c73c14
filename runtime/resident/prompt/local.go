package prompt

import "encoding/json"

// local tells what this machine's Adapters offer, and how an App calls them.
func (w *writer) local(t Turn) {
	if len(t.Local) == 0 {
		return
	}
	w.line("\n## Local capabilities")
	for _, descriptor := range t.Local {
		data, _ := json.Marshal(descriptor) // plain data
		w.line("%s", data)
	}
	w.line("A Generated App can be their control panel. A click handler may make one call of " +
		"free4chat.capabilities.observe(id) or free4chat.capabilities.invoke(id, action, args), " +
		"which gives a Promise of {ok:true, result} or {ok:false, error} and starts no turn.")
}

func (w *writer) localCommands(t Turn) {
	if len(t.Local) > 0 {
		w.line("To use one yourself:")
		w.line("  %s capability observe --id ID", binary)
		w.line("  %s capability invoke --id ID --action NAME --args JSON", binary)
	}
}
