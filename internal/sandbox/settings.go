package sandbox

import (
	"encoding/xml"
	"fmt"
	"regexp"
	"strings"

	"free4chat-agent/internal/sandbox/proxy"
	"free4chat-agent/internal/textfile"
)

const (
	maxSettingsBytes = 1 << 20

	goSettingsPlace = "$GOENV|$XDG_CONFIG_HOME/go/env|~/.config/go/env"
	// settingsPlaces choose registries and mirrors, under whose names the caches
	// are kept.
	settingsPlaces = goSettingsPlace + ` ~/.npmrc $PIP_CONFIG_FILE|$XDG_CONFIG_HOME/pip/pip.conf|~/.config/pip/pip.conf ~/.pip/pip.conf
		$XDG_CONFIG_HOME/uv/uv.toml|~/.config/uv/uv.toml $CARGO_HOME/config.toml|~/.cargo/config.toml`
)

// settings returns the tools' settings, less their credentials.
func (o Operator) settings() []Mount {
	mounts := []Mount{File(o.Expand("$GIT_CONFIG_GLOBAL|~/.gitconfig"), o.gitIdentity())}
	for _, path := range o.places(settingsPlaces) {
		if text, err := textfile.Read(path, maxSettingsBytes); err == nil {
			mounts = append(mounts, File(path, withoutCredentials(text)))
		}
	}
	maven := o.maven()
	maven.Proxies = fmt.Sprintf("<proxies><proxy><host>%s</host><port>%d</port><nonProxyHosts>localhost|127.0.0.1</nonProxyHosts></proxy></proxies>", proxy.IP, proxy.Port)
	text, _ := xml.Marshal(maven) // plain strings
	return append(mounts, File(o.Expand("~/.m2/settings.xml"), withoutUsers(text)))
}

// gitIdentity returns of git's settings who the operator is and what a first
// branch is called. The rest may name helpers, keys and tokens.
func (o Operator) gitIdentity() (kept []byte) {
	wanted := regexp.MustCompile(`(?i)^(\[user\]\s*(name|email)|\[init\]\s*defaultBranch)\s*=`)
	for _, path := range o.places("$GIT_CONFIG_GLOBAL|$XDG_CONFIG_HOME/git/config|~/.config/git/config $GIT_CONFIG_GLOBAL|~/.gitconfig") {
		text, _ := textfile.Read(path, maxSettingsBytes) // most have only one of the two
		section := ""
		for line := range strings.Lines(string(text)) {
			if line = strings.TrimSpace(line); strings.HasPrefix(line, "[") {
				section, line, _ = strings.Cut(line, "]")
			}
			if setting := section + "] " + line + "\n"; wanted.MatchString(setting) {
				kept = append(kept, setting...)
			}
		}
	}
	return kept
}

// withoutCredentials drops comments and each setting that could be a credential
// or the operator's proxy, with the lines that continue it.
func withoutCredentials(text []byte) []byte {
	setting := regexp.MustCompile(`^\s*(\[|[^\s=]+\s*[=:]\s*)`)
	secret := regexp.MustCompile(`(?i)(token|password|secret|auth|credential|key|username|(^|[\s_.-])proxy)[\w."'-]*\s*[=:]`)
	var kept []byte
	inEnv, dropping := false, false
	for line := range strings.Lines(string(text)) {
		trimmed := strings.TrimSpace(line)
		if strings.HasPrefix(trimmed, "[") {
			inEnv = strings.HasPrefix(trimmed, "[env") // cargo's, which may hold anything
		}
		if setting.MatchString(line) && !strings.HasPrefix(line, " ") {
			dropping = false
		}
		if dropping = dropping || secret.MatchString(line); !dropping && !inEnv && !strings.HasPrefix(trimmed, "#") && !strings.HasPrefix(trimmed, ";") {
			kept = append(kept, line...)
		}
	}
	return withoutUsers(kept)
}

// withoutUsers takes the user and password out of each URL.
func withoutUsers(text []byte) []byte {
	return regexp.MustCompile(`://[^/\s<]*@`).ReplaceAll(text, []byte("://"))
}

// goSettings returns what `go env -w` has set, as NAME=value.
func (o Operator) goSettings() []string {
	text, _ := textfile.Read(o.Expand(goSettingsPlace), maxSettingsBytes) // most have none
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\r' || r == '\n' })
}

// mavenSettings is the part of settings.xml that says where artifacts come from.
type mavenSettings struct {
	XMLName         xml.Name `xml:"settings"`
	LocalRepository string   `xml:"localRepository,omitempty"`
	Offline         string   `xml:"offline,omitempty"`
	Mirrors         verbatim `xml:"mirrors"`
	Profiles        []struct {
		ID           string    `xml:"id"`
		Activation   *verbatim `xml:"activation"`
		Repositories verbatim  `xml:"repositories"`
		Plugins      verbatim  `xml:"pluginRepositories"`
	} `xml:"profiles>profile"`
	Active  verbatim `xml:"activeProfiles"`
	Proxies string   `xml:",innerxml"`
}

type verbatim struct {
	XML string `xml:",innerxml"`
}

func (o Operator) maven() (s mavenSettings) {
	text, _ := textfile.Read(o.Expand("~/.m2/settings.xml"), maxSettingsBytes)
	_ = xml.Unmarshal(text, &s) // Maven's own defaults serve
	s.LocalRepository = strings.Replace(strings.TrimSpace(s.LocalRepository), "${user.home}", o.Expand("~"), 1)
	return s
}
