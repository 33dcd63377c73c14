package private

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// Named reports whether a path, absolute or from the project's root, is private
// by its name alone. Letter case does not count.
func Named(project, rel string) bool {
	if own := path.Base(project); own[0] == '.' && !path.IsAbs(rel) {
		rel = own + "/" + rel // the project itself may be ~/.ssh
	}
	rel = "/" + strings.ToLower(rel)
	dir, name := path.Split(rel)
	if sourceCode(name) && !strings.Contains(rel, "/.") {
		return false // most files, and quickly
	}
	if _, inGit, ok := strings.Cut(rel, "/.git/"); ok {
		// The rest can hold a URL with a token, or any file that was ever added.
		return !strings.HasPrefix(inGit, "refs/") && !slices.Contains([]string{"head", "packed-refs", "info/exclude", "commit_editmsg", "merge_msg"}, inGit)
	}
	switch ext := path.Ext(name); {
	case slices.Contains([]string{".example", ".sample", ".template", ".dist", ".pub"}, ext):
		return false
	case strings.HasPrefix(name, ".env."), holdsAny(dir, "/.ssh/", "/.aws/", "/.azure/", "/.gnupg/", "/.kube/", "/.secrets/", "/.credentials/", "/.config/gcloud/"):
		return true
	case sourceCode(name), slices.Contains([]string{".md", ".mdx", ".rst", ".adoc", ".sql", ".svg", ".png", ".jpg"}, ext):
		return false // secrets.go handles secrets, and keys.md is about them
	}
	return namesASecret(name) || holdsAny(dir, "/secrets/", "/secret/", "/credentials/") ||
		holdsAny(rel, ".git/config", "/.docker/config.json", "/.config/gh/hosts.yml", "/.m2/settings.xml", "/.bundle/config",
			"/.gradle/gradle.properties", "/.codex/auth.json", "/.composer/auth.json", "/.dev.vars", "/.my.cnf")
}

var (
	// secretKinds may follow any dot, since a backup or a variant adds to the
	// name: server.key.bak, prod.env.local, .env~.
	secretKinds = strings.Fields(`env envrc pem key p8 p12 pfx ppk jks keystore kdbx keytab ovpn tfvars tfstate
		netrc npmrc yarnrc pypirc pgpass htpasswd dockercfg terraformrc s3cfg boto`)
	// secretNouns end a name that says what the file is: db_password.txt, but
	// not password_reset.txt.
	secretNouns = strings.Fields("secret secrets credential credentials password passwords token apikey apikeys privatekey secretkey accesskey accesskeys netrc htpasswd")
	// variantWords come after the noun in the name of a copy: "token (old).txt".
	variantWords = strings.Fields("bak backup old orig copy new tmp local dev test staging prod production")
)

// namesASecret judges a file's own name, in lower case.
func namesASecret(name string) bool {
	if holdsAny(name, "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "kubeconfig", "client_secret", "firebase-adminsdk") {
		return true
	}
	for i, part := range strings.Split(name, ".") {
		words := strings.FieldsFunc(part, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		if i > 0 && len(words) > 0 && (slices.Contains(secretKinds, words[0]) || slices.Contains(secretKinds, unnumbered(words[0]))) {
			return true
		}
		phrase := unnumbered(strings.Join(slices.DeleteFunc(words, func(word string) bool { return slices.Contains(variantWords, word) }), ""))
		if slices.ContainsFunc(secretNouns, func(noun string) bool { return strings.HasSuffix(phrase, noun) }) ||
			strings.Contains(phrase, "serviceaccount") && !holdsAny(name, ".yaml", ".yml") { // in YAML it is a Kubernetes object
			return true
		}
	}
	return false
}

func unnumbered(word string) string { return strings.TrimRight(word, "0123456789") }

func holdsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// sourceCode judges a file's own name, in lower case.
func sourceCode(name string) bool {
	switch path.Ext(name) {
	case ".go", ".py", ".pyi", ".pyx", ".rs", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte", ".astro",
		".java", ".kt", ".kts", ".scala", ".groovy", ".gradle", ".clj", ".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".m", ".mm", ".s",
		".cs", ".fs", ".swift", ".dart", ".rb", ".erb", ".php", ".pl", ".pm", ".lua", ".r", ".jl", ".ex", ".exs", ".erl", ".hs", ".ml", ".zig",
		".sh", ".bash", ".zsh", ".ps1", ".tf", ".proto", ".graphql", ".html", ".css", ".scss", ".less", ".cmake", ".mk":
		return true
	}
	return slices.Contains([]string{"makefile", "dockerfile", "cmakelists.txt", "go.mod", "go.sum", "package.json", "cargo.toml", "pyproject.toml"}, name)
}
