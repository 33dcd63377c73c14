package workspace

import (
	"path"
	"slices"
	"strings"
)

// Revealing returns a view of the project in which the named secret files can
// be read and changed. Call it once a person has approved that.
func (p *Project) Revealing(names ...string) *Project {
	view := *p
	view.revealed = slices.Clone(p.revealed)
	for _, name := range names {
		if rel, err := p.Resolve(name); err == nil {
			view.revealed = append(view.revealed, rel)
		}
	}
	return &view
}

// Secret reports whether the file at an absolute path, in the project or not,
// usually holds credentials, going by its name and by where it leads.
func (p *Project) Secret(abs string) bool {
	target := canonical(abs)
	return secretName(abs) || secretName(target) || p.inConfigDir(target)
}

// inConfigDir ignores letter case, as the file system may.
func (p *Project) inConfigDir(abs string) bool {
	_, ok := within(strings.ToLower(p.configDir), strings.ToLower(abs))
	return ok
}

// readable resolves name and refuses a secret file that was not revealed.
func (p *Project) readable(name string) (string, error) {
	rel, err := p.Resolve(name)
	if err != nil {
		return "", err
	}
	spelled, _ := p.Rel(name)
	refusal := p.withhold(spelled, rel)
	if refusal == nil {
		return rel, nil
	}
	f, _, err := p.open(rel) // ask nobody about a file that is not there
	if err != nil {
		return "", err
	}
	f.Close()
	return "", refusal
}

// withhold rejects the secret file rel, named as spelled, unless it was revealed.
func (p *Project) withhold(spelled, rel string) error {
	if !p.Secret(p.abs(spelled)) || slices.Contains(p.revealed, rel) {
		return nil
	}
	return reject(SecretFile, rel, "%s usually holds secrets, so reading it needs approval.", rel)
}

func secretName(name string) bool {
	dir, base := path.Split(strings.ToLower(name))
	ext := path.Ext(base)
	switch ext {
	case ".example", ".sample", ".template", ".dist", ".pub":
		return false
	case ".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx", ".tfvars", ".tfstate":
		return true
	}
	switch base {
	case ".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials", ".dev.vars", "kubeconfig":
		return true
	}
	switch strings.TrimPrefix(strings.TrimSuffix(base, ext), ".") {
	case "secret", "secrets", "credentials", "service-account", "service_account", "client_secret":
		return slices.Contains([]string{"", ".json", ".yaml", ".yml", ".toml", ".ini", ".txt"}, ext)
	}
	for _, prefix := range []string{".env.", ".env-", ".env_", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"} {
		if strings.HasPrefix(base, prefix) {
			return true
		}
	}
	switch path.Base(dir) {
	case ".ssh", ".aws", ".gnupg", ".kube", ".secrets":
		return true
	case ".git", ".docker":
		return base == "config" || base == "config.json" // a remote's URL may carry a token
	}
	return base == ".secrets" || base == ".credentials"
}
