package loom

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

const maxOutlineItems = 80

// outline is the names in a file. It is read off the start of each line, which
// is quick, and works on code that does not compile.
type outline struct {
	symbols, headings, imports []string

	block string // the keyword of an open Go group, or an open Markdown fence
}

func outlineOf(rel, text string) outline {
	var o outline
	var read func(line string)
	switch strings.ToLower(path.Ext(rel)) {
	case ".go":
		read = o.readGo
	case ".py", ".pyi":
		read = o.readPython
	case ".rs":
		read = o.readRust
	case ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts":
		read = o.readScript
	case ".md", ".markdown", ".mdx":
		read = o.readMarkdown
	default:
		return o
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimRight(line, " \r\n"); line != "" {
			read(line)
		}
	}
	return o
}

func add(list *[]string, item string) {
	if item != "" && len(*list) < maxOutlineItems {
		*list = append(*list, firstChars(item, 200))
	}
}

func (o *outline) readGo(line string) {
	keyword, rest, _ := strings.Cut(line, " ")
	switch {
	case line[0] == ')':
		o.block = ""
	case o.block != "":
		keyword, rest = o.block, strings.TrimPrefix(line, "\t")
	case rest == "(":
		o.block = keyword
		return
	}
	switch keyword {
	case "import":
		add(&o.imports, quoted(rest))
	case "func", "type", "var", "const":
		if strings.HasPrefix(rest, "(") { // a method's receiver
			_, rest, _ = strings.Cut(rest, ") ")
		}
		add(&o.symbols, identifier(rest))
	}
}

func (o *outline) readPython(line string) {
	switch keyword, rest := declaration(line, "async"); keyword {
	case "def", "class":
		add(&o.symbols, identifier(rest))
	case "import":
		add(&o.imports, rest)
	case "from":
		if module, _, ok := strings.Cut(rest, " import"); ok {
			add(&o.imports, module)
		}
	}
}

func (o *outline) readRust(line string) {
	switch keyword, rest := declaration(line, "pub", "pub(crate)", "pub(super)", "async", "unsafe", "extern", `"C"`); keyword {
	case "fn", "struct", "enum", "trait", "type", "mod", "const", "static", "macro_rules!":
		add(&o.symbols, identifier(strings.TrimPrefix(rest, "fn ")))
	case "use":
		add(&o.imports, strings.TrimSuffix(rest, ";"))
	}
}

func (o *outline) readScript(line string) {
	switch keyword, rest := declaration(line, "export", "default", "declare", "abstract", "async"); keyword {
	case "function", "function*", "class", "interface", "type", "enum":
		add(&o.symbols, identifier(rest))
	case "const", "let", "var":
		if _, module, ok := strings.Cut(rest, "require("); ok {
			add(&o.imports, quoted(module))
		} else if line[0] != ' ' && line[0] != '\t' {
			add(&o.symbols, identifier(rest))
		}
	case "import":
		add(&o.imports, quoted(rest))
	case "}", "{", "*":
		if _, module, ok := strings.Cut(line, " from "); ok {
			add(&o.imports, quoted(module))
		}
	}
}

func (o *outline) readMarkdown(line string) {
	switch title := strings.TrimLeft(line, "#"); {
	case o.block != "":
		if strings.HasPrefix(line, o.block) {
			o.block = ""
		}
	case strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~"):
		o.block = line[:3]
	case title != line && strings.HasPrefix(title, " "):
		add(&o.headings, strings.TrimSpace(title))
	}
}

// declaration splits a line after its first word that is not a modifier.
func declaration(line string, modifiers ...string) (keyword, rest string) {
	keyword, rest, _ = strings.Cut(strings.TrimLeft(line, " \t"), " ")
	for slices.Contains(modifiers, keyword) {
		keyword, rest, _ = strings.Cut(rest, " ")
	}
	return keyword, rest
}

// identifier returns the name that text starts with.
func identifier(text string) string {
	if end := strings.IndexFunc(text, func(r rune) bool { return !isAlphanumeric(r) && r != '_' && r != '$' }); end >= 0 {
		return text[:end]
	}
	return text
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// quoted returns the first string literal in text.
func quoted(text string) string {
	start := strings.IndexAny(text, `"'`)
	if start < 0 {
		return ""
	}
	literal, _, _ := strings.Cut(text[start+1:], text[start:start+1])
	return literal
}
