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
	w.WriteString("Your working directory is a private copy of the project, without private files such as .env. When your turn ends, the Runtime runs the project's checks, and people review all that you changed before it reaches the project. You need not commit.")
	if c.Sandboxed {
		w.WriteString(" You are in a sandbox: a connection to a new host waits for a person's approval.")
	}
	if w.WriteByte('\n'); c.News != "" {
		w.line("%s", c.News)
	}
	if len(c.Conflicts) > 0 {
		w.line("The project has changed where your work did. Its new state has been merged into your copy, and these files now hold conflicts. Resolve each so that both sides' intent is kept, and leave no conflict marker: %q", c.Conflicts)
	}
	if c.Failures != "" {
		w.line("These checks fail on your Change. Mend what it broke or left undone, and never weaken a test. Leave alone a failure that has nothing to do with the request, and say so:")
		w.data(c.Failures)
	}
}
