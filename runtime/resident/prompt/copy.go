package prompt

// Copy is what a Harness must know of the copy that it works in.
type Copy struct {
	Sandboxed bool
	News      string   // what has become of its last Change
	Conflicts []string // the files that now hold conflict markers
	Failures  string   // the output of the checks that fail
}

func (w *writer) copy(c *Copy) {
	if c == nil {
		return
	}
	w.WriteString("Your working directory is a private copy of the project, without private files such as .env. When your turn ends, the Runtime runs the project's checks, and people review all that you changed before it reaches the project. You need not commit. Edits that git shows and that you did not make are the operator's, and no part of your Change.")
	if c.Sandboxed {
		w.WriteString(" You are in a sandbox: a connection to a new host waits for a person's approval.")
	}
	if w.WriteByte('\n'); c.News != "" {
		w.line("%s", c.News)
	}
	if len(c.Conflicts) > 0 {
		w.line("These files now hold conflicts: %q", c.Conflicts)
	}
	if c.Failures != "" {
		w.line("These checks fail on your Change:")
		w.data(c.Failures)
	}
}
